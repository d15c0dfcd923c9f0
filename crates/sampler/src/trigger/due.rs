//! Counts the samples that one signal stands for, and those that the kernel has withheld.

use super::counter::Counter;
use super::error::ArmError;
use super::perf_buffer::{Records, RunTimes};
use super::plan::{CounterScope, SamplingPlan};
use super::stats::OverflowStats;
use crate::clock::{self, nanos};
use crate::tid::Tid;

/// In a counter's first period, this many unhandled overflows mean that the signal is blocked.
pub(super) const MAX_FIRST_OVERFLOWS: u32 = 4;
/// A thread that runs in user mode for more nanoseconds than this without taking its signal has the signal blocked.
const MAX_SIGNAL_DELAY: u64 = 2_000_000;
/// For events other than CPU time, more unhandled overflows than this mean that the signal is blocked. A hardware
/// counter may overflow a few times before its signal arrives.
const MAX_UNHANDLED_EVENTS: u32 = 16;

/// The samples that one signal stands for.
pub(crate) struct DueSamples<'a> {
    pub count: u32,
    /// Further samples that the kernel withheld, which count as dropped.
    pub missed: u32,
    /// Why samples were withheld, if the user should be told.
    pub warning: Option<ArmError>,
    pub weight: u64,
    pub records: Option<Records<'a>>,
    /// More overflows in user mode than this mean that the signal was blocked.
    pub max_unhandled: u32,
    /// The counter's tally with `records` added.
    stats: OverflowStats,
}

/// The result of handling the due samples, which is passed to `Trigger::advance`.
pub(crate) struct HandledSamples {
    pub(super) samples: u32,
    pub(super) stats: OverflowStats,
    pub(super) was_full: bool,
}

impl DueSamples<'_> {
    pub fn plain(count: u32, weight: u64) -> Self {
        Self {
            count,
            missed: 0,
            warning: None,
            weight,
            records: None,
            max_unhandled: u32::MAX,
            stats: OverflowStats::EMPTY,
        }
    }

    /// Releases the records' space in the perf buffer to the kernel.
    pub fn finish(self) -> HandledSamples {
        let was_full =
            self.records.inspect(Records::consume).is_some_and(|records| records.may_be_incomplete());
        HandledSamples { samples: self.count + self.missed, stats: self.stats, was_full }
    }
}

#[derive(Clone, Copy, Default)]
struct CounterState {
    is_first: bool,
    is_user_only: bool,
    /// Whether the perf buffer may have had no room for some records.
    is_full: bool,
    /// Whether the kernel has stopped the counter at its limit of overflows.
    has_stopped: bool,
}

/// How far a thread has come in its periods. Times are nanoseconds of that thread's CPU clock.
pub(super) struct Progress {
    pub tid: Tid,
    pub period: u64,
    /// When the next sample is due.
    pub due: u64,
    /// The thread's CPU time when the current counter started. A user-only counter also notes the time in user mode.
    pub started: u64,
    pub started_in_user_mode: u64,
    pub stats: OverflowStats,
}

impl Progress {
    pub const NONE: Self = Self {
        tid: Tid(0),
        period: 0,
        due: 0,
        started: 0,
        started_in_user_mode: 0,
        stats: OverflowStats::EMPTY,
    };

    pub fn cpu_time(&self) -> u64 {
        clock::thread_cpu(self.tid).map_or(0, nanos)
    }

    pub fn user_time(&self) -> u64 {
        clock::thread_user_cpu(self.tid).map_or(0, nanos)
    }

    /// The whole periods that have ended by the thread's CPU clock, and have not been handled.
    pub fn periods_ended(&self) -> u32 {
        let late = self.cpu_time().checked_sub(self.due);
        late.and_then(|late| late.checked_div(self.period)).map_or(0, |periods| periods as u32 + 1)
    }

    /// As [`Self::periods_ended`], by the time in user mode. The kernel measures that only to a scheduler tick.
    fn user_periods_ended(&self) -> u32 {
        let ended = self.user_time().saturating_sub(self.started_in_user_mode).checked_div(self.period);
        ended.unwrap_or(0).saturating_sub(self.stats.recorded + self.stats.missed) as u32
    }

    /// `is_first` says whether the counter is on the short period that leads to the first sample.
    pub fn due_by_counter<'a>(
        &self,
        counter: &'a Counter,
        plan: &SamplingPlan,
        is_first: bool,
    ) -> DueSamples<'a> {
        let records = counter.buffer().records();
        let mut due = DueSamples { stats: self.stats, ..DueSamples::plain(0, self.period) };
        due.stats.add(records.clone());
        due.warning = due.stats.was_throttled().then_some(ArmError::Throttled);
        let has_stopped = counter.max_overflows.is_some_and(|max| due.stats.overflows() >= max.into());
        let is_user_only = plan.counters == Some(CounterScope::User);
        let state =
            CounterState { is_first, is_user_only, has_stopped, is_full: records.may_be_incomplete() };
        if plan.event_sampling.is_some() {
            self.count_events(counter.buffer().run_times().unwrap_or_default(), state, &mut due);
        } else {
            self.count_cpu_time(state, &mut due);
        }
        due.stats.missed += u64::from(due.missed);
        DueSamples { records: Some(records), ..due }
    }

    /// Counts samples from the perf records, and reads the thread's CPU clock only if the records may be incomplete.
    fn count_cpu_time(&self, state: CounterState, due: &mut DueSamples) {
        let recorded = (due.stats.recorded - self.stats.recorded) as u32;
        let throttled = due.stats.throttled - self.stats.throttled;
        let CounterState { is_first, is_user_only, is_full, has_stopped } = state;
        let by_clock = || if is_user_only { self.user_periods_ended() } else { self.periods_ended() };
        due.max_unhandled = 1 + MAX_SIGNAL_DELAY.checked_div(self.period).unwrap_or(0) as u32;
        // The first period is shorter than the weight of a sample, so its overflows count as one sample.
        due.count = if is_first { recorded.min(1) } else { recorded };
        if (is_full || is_first && recorded > 0) && !is_user_only && !has_stopped {
            // The records show whether the signal was blocked, so the extra samples by the clock get the right stack.
            due.count = due.count.max(by_clock());
        } else if is_full || has_stopped || is_first && recorded >= MAX_FIRST_OVERFLOWS {
            due.missed = by_clock().saturating_sub(due.count);
        } else if throttled > 0 {
            let at_most = (throttled + self.period).checked_div(self.period).unwrap_or(0) as u32;
            due.missed = by_clock().saturating_sub(due.count).min(at_most);
        }
    }

    /// Counts samples by the records, and estimates the events that the counter could not see.
    fn count_events(&self, mut times: RunTimes, state: CounterState, due: &mut DueSamples) {
        let recorded = (due.stats.recorded - self.stats.recorded) as u32;
        let CounterState { is_first, has_stopped, .. } = state;
        (due.count, due.max_unhandled) =
            (if is_first { recorded.min(1) } else { recorded }, MAX_UNHANDLED_EVENTS);
        let (is_multiplexed, was_throttled) =
            (times.enabled > times.running, due.stats.throttled > self.stats.throttled);
        if was_throttled {
            // The kernel keeps the times up to date only for hardware counters.
            let since = self.cpu_time().saturating_sub(self.started).saturating_sub(times.enabled);
            times = RunTimes { enabled: times.enabled + since, running: times.running + since };
        }
        if !is_first && (is_multiplexed || was_throttled) {
            due.stats.estimated = due.stats.estimated.max(due.stats.estimate_missed(times));
        }
        due.missed = (due.stats.lost + due.stats.estimated).saturating_sub(due.stats.missed) as u32;
        let is_estimated = is_multiplexed && due.stats.estimated > 0;
        due.warning = (has_stopped && !is_first)
            .then_some(ArmError::SignalBlocked)
            .or(due.warning)
            .or(is_estimated.then_some(ArmError::Multiplexed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 100_000;

    /// The progress of the calling thread, which has used the CPU time for at least `periods` samples since it started.
    fn progress(periods: u64) -> Progress {
        let mut progress = Progress { tid: Tid::current(), period: PERIOD, ..Progress::NONE };
        progress.due = progress.cpu_time() + PERIOD;
        while progress.cpu_time() < progress.due + periods * PERIOD {}
        progress
    }

    fn with_records(recorded: u64, throttled: u64) -> DueSamples<'static> {
        let mut due = DueSamples::plain(0, PERIOD);
        (due.stats.recorded, due.stats.throttled) = (recorded, throttled);
        due
    }

    #[test]
    fn cpu_time_during_a_throttle_counts_as_missed() {
        let progress = progress(50);
        let (mut throttled, mut unthrottled) = (with_records(1, 29 * PERIOD + 1), with_records(1, 0));
        progress.count_cpu_time(CounterState::default(), &mut throttled);
        progress.count_cpu_time(CounterState::default(), &mut unthrottled);
        assert_eq!(
            [(throttled.count, throttled.missed), (unthrottled.count, unthrottled.missed)],
            [(1, 30), (1, 0)]
        );
    }

    #[test]
    fn events_missed_by_multiplexing_are_counted_once_and_explained() {
        let (mut progress, mut due) = (progress(0), with_records(10, 0));
        progress.count_events(RunTimes { enabled: 400, running: 100 }, CounterState::default(), &mut due);
        assert_eq!((due.count, due.missed, due.warning), (10, 30, Some(ArmError::Multiplexed)));

        (progress.stats, due.stats.recorded) = (due.stats, 11);
        (progress.stats.missed, due.stats.missed) = (30, 30);
        progress.count_events(RunTimes { enabled: 440, running: 110 }, CounterState::default(), &mut due);
        assert_eq!((due.count, due.missed), (1, 3));
    }
}
