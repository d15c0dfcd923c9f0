//! Counts a counter's overflows, and estimates those that it missed while the kernel kept it from counting.

use super::perf_buffer::{PerfRecord, Records, RunTimes};

/// The kernel lifts a throttle at the thread's next scheduler tick, which is at most this many nanoseconds of its
/// running time away. In a longer throttle the thread was not running throughout.
const MAX_THROTTLE: u64 = 10_000_000;
/// The shortest scheduler tick, in nanoseconds.
const MIN_TICK: u64 = 1_000_000;

/// What a counter has reported since it was opened. Times are nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct OverflowStats {
    /// The overflows that have a record.
    pub recorded: u64,
    /// The records for which the kernel had no room.
    pub lost: u64,
    /// The largest result of [`Self::estimate_missed`] so far.
    pub estimated: u64,
    /// The samples that the kernel withheld and that have been counted as dropped.
    pub missed: u64,
    /// The total length of the throttles that have ended.
    pub throttled: u64,
    throttled_since: Option<u64>,
}

impl OverflowStats {
    pub const EMPTY: Self =
        Self { recorded: 0, lost: 0, estimated: 0, missed: 0, throttled: 0, throttled_since: None };

    #[inline]
    pub fn add(&mut self, records: Records) {
        for record in records {
            match record {
                PerfRecord::Sample(_) => self.recorded += 1,
                PerfRecord::Lost(count) => self.lost += count,
                PerfRecord::Throttle(time) => self.throttled_since = Some(time),
                PerfRecord::Unthrottle(time) => {
                    // The record of the throttle's start may have found no room.
                    let start = self.throttled_since.take().unwrap_or(time.saturating_sub(MIN_TICK));
                    self.throttled += time.saturating_sub(start).min(MAX_THROTTLE);
                }
                PerfRecord::Other => {}
            }
        }
    }

    pub fn overflows(&self) -> u64 {
        self.recorded + self.lost
    }

    pub fn was_throttled(&self) -> bool {
        self.throttled > 0 || self.throttled_since.is_some()
    }

    /// Estimates how many overflows were missed so far. It assumes that events occurred at the same rate while the
    /// counter was throttled or multiplexed out as while it counted.
    pub fn estimate_missed(&self, RunTimes { enabled, running }: RunTimes) -> u64 {
        // The times are updated later than the records are written, so the throttles can seem to exceed them.
        let counting = running.saturating_sub(self.throttled).max(running / 1000);
        let unseen = enabled.saturating_sub(counting);
        if counting == 0 { 0 } else { (self.overflows() as f64 * unseen as f64 / counting as f64) as u64 }
    }
}

#[cfg(test)]
mod tests {
    use super::super::perf_abi::*;
    use super::super::perf_buffer::PerfBuffer;
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// Adds made-up records one at a time, as if each had its own signal.
    fn stats(records: &[(u32, u64)]) -> OverflowStats {
        let (buffer, mut stats) = (PerfBuffer::new(), OverflowStats::EMPTY);
        for &(kind, value) in records {
            match kind {
                PERF_RECORD_SAMPLE => (0..value).for_each(|_| buffer.write(kind, &[0])),
                PERF_RECORD_LOST => buffer.write(kind, &[7, value]),
                _ => buffer.write(kind, &[value * MILLISECOND, 7, 7]),
            }
            stats.add(buffer.records());
            buffer.records().consume();
        }
        stats
    }

    fn times(enabled: u64, running: u64) -> RunTimes {
        RunTimes { enabled: enabled * MILLISECOND, running: running * MILLISECOND }
    }

    #[test]
    fn a_counter_that_always_ran_missed_nothing() {
        let stats = stats(&[(PERF_RECORD_SAMPLE, 30), (PERF_RECORD_LOST, 5)]);
        assert_eq!((stats.recorded, stats.lost, stats.was_throttled()), (30, 5, false));
        assert_eq!(stats.estimate_missed(times(8, 8)), 0);
    }

    #[test]
    fn a_counter_throttled_for_three_quarters_of_the_time_missed_three_times_what_it_saw() {
        let tick = |start: u64| {
            [(PERF_RECORD_SAMPLE, 10), (PERF_RECORD_THROTTLE, start + 1), (PERF_RECORD_UNTHROTTLE, start + 4)]
        };
        let stats = stats(&[tick(100), tick(104)].concat());
        assert_eq!((stats.throttled, stats.estimate_missed(times(8, 8))), (6 * MILLISECOND, 60));
    }

    #[test]
    fn a_counter_multiplexed_in_for_a_third_of_the_time_missed_twice_what_it_saw() {
        assert_eq!(stats(&[(PERF_RECORD_SAMPLE, 50)]).estimate_missed(times(90, 30)), 100);
    }

    #[test]
    fn a_sleep_during_a_throttle_counts_as_one_tick() {
        let stats = stats(&[(PERF_RECORD_THROTTLE, 1), (PERF_RECORD_UNTHROTTLE, 5000)]);
        assert_eq!(stats.throttled, MAX_THROTTLE);
    }
}
