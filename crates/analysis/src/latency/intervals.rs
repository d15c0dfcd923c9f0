//! Ranges of time, in nanoseconds.

use std::ops::Range;

pub(super) fn intersect(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

pub(super) fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// The time in `range` that none of the `holes` covers. The holes are sorted by their start.
pub(super) fn without(range: &Range<u64>, holes: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let (mut rest, mut start) = (Vec::new(), range.start);
    for hole in holes {
        rest.push(start..hole.start.min(range.end));
        start = start.max(hole.end);
    }
    rest.push(start..range.end);
    rest.retain(|part| !part.is_empty());
    rest
}

/// Entries that can be searched by time.
pub(super) struct Intervals<T> {
    /// These are sorted by their start. The number is the latest end of the entry and all before it.
    entries: Vec<(Range<u64>, u64, T)>,
}

impl<T> FromIterator<(Range<u64>, T)> for Intervals<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().map(|(range, entry)| (range, 0, entry)).collect();
        entries.sort_by_key(|(range, ..)| range.start);
        let mut latest = 0;
        for (range, reach, _) in &mut entries {
            latest = latest.max(range.end);
            *reach = latest;
        }
        Self { entries }
    }
}

impl<T> Intervals<T> {
    /// The entries that begin before the end of `time`, and do not end before its start. They come in order.
    pub fn during(&self, time: &Range<u64>) -> impl Iterator<Item = &T> + use<'_, T> {
        let Range { start, end } = *time;
        let candidates = &self.entries[self.entries.partition_point(|&(_, reach, _)| reach < start)..];
        let candidates = candidates.iter().take_while(move |(range, ..)| range.start < end);
        candidates.filter(move |(range, ..)| range.end >= start).map(|(.., entry)| entry)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_range() -> impl Strategy<Value = Range<u64>> {
        (0..60u64, 0..20u64).prop_map(|(start, length)| start..start + length)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_search_and_a_subtraction_agree_with_a_scan(all in prop::collection::vec(any_range(), 0..12), time in any_range()) {
            let intervals: Intervals<_> = all.iter().map(|range| (range.clone(), range.clone())).collect();
            let touching = all.iter().filter(|range| range.start < time.end && range.end >= time.start);
            prop_assert_eq!(intervals.during(&time).count(), touching.count());
            let uncovered = time.clone().filter(|instant| !all.iter().any(|range| range.contains(instant)));
            let rest = without(&time, intervals.during(&time).cloned());
            prop_assert_eq!(Vec::from_iter(rest.into_iter().flatten()), Vec::from_iter(uncovered));
        }
    }
}
