//! A log-linear histogram of durations, whose size is bounded however many it counts.

use std::collections::BTreeMap;
use std::time::Duration;

/// Each power of two has this many buckets, so the middle of a bucket is within 1.6% of every duration in it.
pub const BUCKETS_PER_OCTAVE: usize = 32;
/// The last bucket begins at about 19 hours, and takes all longer durations too.
pub const OCTAVES: usize = 42;
const SUB_BITS: u32 = BUCKETS_PER_OCTAVE.ilog2();

/// The index of a histogram's bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bucket(pub u16);

impl Bucket {
    pub fn of(nanos: u64) -> Self {
        let shift = (nanos | 1).ilog2().saturating_sub(SUB_BITS);
        let index = u64::from(shift << SUB_BITS) + (nanos >> shift);
        Self(index.min((OCTAVES * BUCKETS_PER_OCTAVE - 1) as u64) as u16)
    }

    /// The shortest duration in the bucket, in nanoseconds.
    pub fn start(self) -> u64 {
        let shift = (self.0 >> SUB_BITS).saturating_sub(1);
        u64::from(self.0 - (shift << SUB_BITS)) << shift
    }

    pub fn end(self) -> u64 {
        Self(self.0 + 1).start()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    pub counts: BTreeMap<Bucket, u64>,
    pub longest: Duration,
}

impl Histogram {
    pub fn add(&mut self, duration: Duration) {
        self.add_to(Bucket::of(duration.as_nanos() as u64), 1);
        self.longest = self.longest.max(duration);
    }

    pub fn add_to(&mut self, bucket: Bucket, count: u64) {
        let sum = self.counts.entry(bucket).or_default();
        *sum = sum.saturating_add(count);
    }

    pub fn merge(&mut self, other: &Self) {
        other.counts.iter().for_each(|(&bucket, &count)| self.add_to(bucket, count));
        self.longest = self.longest.max(other.longest);
    }

    pub fn count(&self) -> u64 {
        self.count_from(Bucket(0))
    }

    /// The number of durations in `first` and in the buckets above it.
    pub fn count_from(&self, first: Bucket) -> u64 {
        self.counts.range(first..).map(|(_, &count)| count).fold(0, u64::saturating_add)
    }

    /// The bucket of the duration with this rank, where 1 is the shortest.
    pub fn bucket_at(&self, rank: u64) -> Bucket {
        let mut seen = 0u64;
        let mut reaches = |count| {
            seen = seen.saturating_add(count);
            seen >= rank
        };
        self.counts.iter().find(|&(_, &count)| reaches(count)).map_or(Bucket(0), |(&bucket, _)| bucket)
    }

    fn middle(&self, bucket: Bucket) -> u64 {
        bucket.start().midpoint(bucket.end()).min(self.longest.as_nanos() as u64)
    }

    /// The nearest-rank percentile, in nanoseconds.
    pub fn percentile(&self, percent: u64) -> u64 {
        self.middle(self.bucket_at(self.count().saturating_mul(percent).div_ceil(100)))
    }

    /// The sum of all durations in nanoseconds, as precise as a percentile.
    pub fn total(&self) -> u64 {
        let of_bucket = |(&bucket, &count): (&Bucket, &u64)| self.middle(bucket).saturating_mul(count);
        self.counts.iter().map(of_bucket).fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_duration() -> impl Strategy<Value = u64> {
        (0..1u64 << 45, 0..45u32).prop_map(|(nanos, shift)| nanos >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_duration_lies_in_its_bucket(nanos in any_duration()) {
            let bucket = Bucket::of(nanos);
            prop_assert!((bucket.start()..bucket.end()).contains(&nanos));
        }

        #[test]
        fn percentiles_are_those_of_the_sorted_list(mut all in prop::collection::vec(any_duration(), 1..300), percent in 1..=100u64) {
            let mut histogram = Histogram::default();
            all.iter().for_each(|&nanos| histogram.add(Duration::from_nanos(nanos)));
            all.sort_unstable();
            let exact = all[(all.len() * percent as usize).div_ceil(100) - 1];
            prop_assert!(histogram.percentile(percent).abs_diff(exact) <= exact / 64);
        }
    }

    #[test]
    fn the_last_bucket_takes_all_longer_durations() {
        assert_eq!(usize::from(Bucket::of(u64::MAX).0), OCTAVES * BUCKETS_PER_OCTAVE - 1);
    }
}
