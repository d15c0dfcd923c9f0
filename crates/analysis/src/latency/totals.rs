//! Adds up the parts of many calls, and fits them into those calls' durations.
//!
//! A sample weighs a whole interval, even in a call that is much shorter, and threads that work in parallel have more
//! time than their call. Cutting each call's parts down would bias the result, since the calls without a sample cannot
//! be made up for. So the calls are put into strata of similar duration, and each stratum is fitted as a whole.

use foldhash::HashMap;
use jvmprof_model::{Bucket, Histogram};

use super::figures::{CauseKind, bar_of};
use super::intervals::length;
use super::part::{Basis, Part};
use crate::profile::LoggedCall;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Typical,
    Between,
    Slow,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub group: Group,
    pub bar: Bucket,
    pub kind: CauseKind,
    basis: Basis,
    pub leaf: Option<u32>,
    pub holder: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub nanos: f64,
    /// The sampling variance of `nanos`, as if samples were independent. Periodic samples vary less.
    pub variance: f64,
    pub samples: u64,
}

impl Estimate {
    fn scale(&mut self, factor: f64) {
        (self.nanos, self.variance) = (self.nanos * factor, self.variance * factor * factor);
    }
}

/// A number of calls and their time, including the calls that they stand for.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub count: f64,
    pub nanos: f64,
}

impl std::iter::Sum for Calls {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, calls| Self {
            count: sum.count + calls.count,
            nanos: sum.nanos + calls.nanos,
        })
    }
}

#[derive(Default)]
pub(super) struct Totals {
    pub calls: HashMap<(Group, Bucket), Calls>,
    pub parts: HashMap<Key, Estimate>,
}

/// The calls of one group whose durations lie between two powers of two.
fn stratum(group: Group, bar: Bucket) -> (Group, u32) {
    (group, (bar.start() | 1).ilog2())
}

/// Returns the factor for each [`Basis`], given the time of each and the `room` for all.
fn factors([paused, stalled, work, wall, remainder]: [f64; 5], room: f64) -> [f64; 5] {
    let ratio = |wanted: f64, whole: f64| if whole > 0.0 { (wanted / whole).clamp(0.0, 1.0) } else { 1.0 };
    // A stall is known only within a window, and a thread that is late for a safepoint is at work during it.
    let stalls = ratio(room - paused - work, stalled);
    let room = room - paused - stalled * stalls;
    let unstalled = ratio(wall - (work + wall - room).min(stalled * stalls), wall);
    let fitted = ratio(room, work + wall * unstalled);
    [1.0, stalls, fitted, fitted * unstalled, ratio(room - work - wall * unstalled, remainder)]
}

impl Totals {
    pub fn add(&mut self, group: Group, call: &LoggedCall, parts: &[Part]) {
        let bar = bar_of(length(&call.time));
        let calls = self.calls.entry((group, bar)).or_default();
        calls.count += call.weight;
        calls.nanos += call.weight * length(&call.time) as f64;
        for &Part { kind, basis, leaf, holder, nanos, samples, .. } in parts {
            let (sum, nanos) = (
                self.parts.entry(Key { group, bar, kind, basis, leaf, holder }).or_default(),
                call.weight * nanos as f64,
            );
            sum.nanos += nanos;
            sum.variance += if samples > 0 { nanos * nanos / samples as f64 } else { 0.0 };
            sum.samples = sum.samples.saturating_add(samples);
        }
    }

    /// Scales each stratum of a group up to the calls that were `counted` there, since a rate limit or a full buffer may
    /// have left some out. Returns the counted calls of the strata that have no recorded call at all.
    pub fn scale_up(&mut self, group: Group, counted: &Histogram) -> Calls {
        let mut strata = HashMap::<_, (Histogram, f64)>::default();
        for (&bucket, &count) in &counted.counts {
            let (histogram, _) = strata.entry(stratum(group, bucket)).or_default();
            histogram.add_to(bucket, count);
            histogram.longest = counted.longest;
        }
        for (&(group, bar), calls) in &self.calls {
            strata.entry(stratum(group, bar)).and_modify(|(_, recorded)| *recorded += calls.count);
        }
        let factor = |group, bar| {
            strata
                .get(&stratum(group, bar))
                .map_or(1.0, |(counted, recorded)| (counted.count() as f64 / recorded).max(1.0))
        };
        for (&(group, bar), calls) in &mut self.calls {
            *calls =
                Calls { count: calls.count * factor(group, bar), nanos: calls.nanos * factor(group, bar) };
        }
        for (key, sum) in &mut self.parts {
            sum.scale(factor(key.group, key.bar));
        }
        let unrecorded = strata.values().filter(|(_, recorded)| *recorded == 0.0);
        unrecorded
            .map(|(counted, _)| Calls { count: counted.count() as f64, nanos: counted.total() as f64 })
            .sum()
    }

    /// Call this once, after the last [`Self::add`].
    pub fn fit(&mut self) {
        let mut strata = HashMap::<_, ([f64; 5], f64)>::default();
        for (&(group, bar), calls) in &self.calls {
            strata.entry(stratum(group, bar)).or_default().1 += calls.nanos;
        }
        for (key, sum) in &self.parts {
            strata.entry(stratum(key.group, key.bar)).or_default().0[key.basis as usize] += sum.nanos;
        }
        for (key, sum) in &mut self.parts {
            let (times, room) = strata[&stratum(key.group, key.bar)];
            sum.scale(factors(times, room)[key.basis as usize]);
        }
    }

    pub fn of_group(&self, wanted: Group) -> Calls {
        self.calls.iter().filter(|((group, _), _)| *group == wanted).map(|(_, &calls)| calls).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn fitted(times: [f64; 5], room: f64) -> [f64; 5] {
        let factors = factors(times, room);
        std::array::from_fn(|basis| (times[basis] * factors[basis]).round())
    }

    #[test]
    fn a_wait_for_a_task_keeps_only_the_time_in_which_nobody_worked() {
        assert_eq!(fitted([0.0, 0.0, 70.0, 0.0, 100.0], 100.0), [0.0, 0.0, 70.0, 0.0, 30.0]);
        assert_eq!(fitted([0.0, 0.0, 300.0, 100.0, 100.0], 100.0), [0.0, 0.0, 75.0, 25.0, 0.0]);
    }

    #[test]
    fn a_stall_takes_its_time_from_the_wall_clock_and_not_from_cpu_samples() {
        assert_eq!(fitted([0.0, 60.0, 20.0, 80.0, 0.0], 100.0), [0.0, 60.0, 20.0, 20.0, 0.0]);
        assert_eq!(fitted([0.0, 60.0, 100.0, 0.0, 0.0], 100.0), [0.0, 0.0, 100.0, 0.0, 0.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn parts_that_fit_stay_and_others_fill_the_room(times in prop::array::uniform5(0..1000u16), spare in 0..3000u16) {
            let times = times.map(f64::from);
            let (room, sum) = (times[0] + f64::from(spare), fitted(times, times[0] + f64::from(spare)).iter().sum::<f64>());
            prop_assert!((sum - room.min(times.iter().sum())).abs() <= 2.5);
        }
    }
}
