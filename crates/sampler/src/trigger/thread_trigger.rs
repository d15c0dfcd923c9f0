//! The life cycle of one thread's counter or timer.

use core::time::Duration;

use super::counter::{Counter, Delivery, Permit};
use super::error::{ArmError, Denial};
use super::perf_buffer::{Records, RunTimes};
use super::periods::PeriodGenerator;
use super::plan::{CounterScope, EventSampling, PerfEventSpec, SamplingPlan};
use super::quota;
use super::stats::OverflowStats;
use super::timer::Timer;
use crate::arch;
use crate::clock::{self, nanos};
use crate::disposition::is_real_time;
use crate::syscall::Errno;
use crate::tid::Tid;

/// A counter repeats its first period until it is replaced. A shorter period would swamp the thread meanwhile.
const MIN_FIRST_PERIOD: u64 = 100_000;
/// Any fixed period can resonate with some program, so a new period is drawn after this many samples.
const SAMPLES_PER_PERIOD: u32 = 512;
/// A thread that runs in user mode for more nanoseconds than this without taking its signal has the signal blocked.
const MAX_SIGNAL_DELAY: u64 = 2_000_000;
/// For events other than CPU time, more unhandled overflows than this mean that the signal is blocked. A hardware
/// counter may overflow a few times before its signal arrives.
const MAX_UNHANDLED_EVENTS: u32 = 16;
/// In a counter's first period, this many unhandled overflows mean that the signal is blocked.
const MAX_FIRST_OVERFLOWS: u32 = 4;
/// Sampling stops when this many consecutive handlers cause an overflow, because the thread then makes no progress.
const MAX_SELF_TRIGGERED: u32 = 200;

enum State {
    Idle,
    Timer {
        _running: Timer,
    },
    /// A counter on the short, random period that leads to the first sample.
    First(Counter),
    Steady(Counter),
    /// A counter that the launcher has opened. It keeps its period, because a handler cannot ask for another.
    Transferred(Counter),
}

/// One thread's counter or timer. Times are nanoseconds of that thread's CPU clock.
pub struct Trigger {
    state: State,
    tid: Tid,
    plan: SamplingPlan,
    periods: PeriodGenerator,
    period: u64,
    /// When the next sample is due.
    due: u64,
    /// The thread's CPU time when the current counter started. A user-only counter also notes the time in user mode.
    started: u64,
    started_in_user_mode: u64,
    stats: OverflowStats,
    /// The samples, recorded or dropped, since the period was drawn.
    samples: u32,
    /// How many handlers in a row have caused an overflow themselves.
    self_triggered: u32,
    /// After a walk that took over half a period, no sample is taken until this time since boot.
    pub(crate) paused_until: Duration,
}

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

/// The result of handling the due samples, which is passed to [`Trigger::advance`].
pub(crate) struct HandledSamples {
    samples: u32,
    stats: OverflowStats,
    was_full: bool,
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

impl Trigger {
    pub(crate) const IDLE: Self = Self {
        state: State::Idle,
        tid: Tid(0),
        plan: SamplingPlan { interval: Duration::ZERO, signal: 0, counters: None, event_sampling: None },
        periods: PeriodGenerator::new(0),
        period: 0,
        due: 0,
        started: 0,
        started_in_user_mode: 0,
        stats: OverflowStats::EMPTY,
        samples: 0,
        self_triggered: 0,
        paused_until: Duration::ZERO,
    };

    /// Starts sampling `tid`, or moves it to another plan without losing its place in the period.
    pub fn arm(&mut self, tid: Tid, plan: SamplingPlan) -> Result<(), ArmError> {
        let permit =
            plan.counters.map(|_| Permit::get().and_then(|permit| quota::check_mappings().map(|()| permit)));
        let Some(now) = clock::thread_cpu(tid).map(nanos) else { return Ok(()) };
        if matches!(self.state, State::Idle) {
            (self.periods, self.self_triggered) =
                (PeriodGenerator::new(nanos(clock::now()) ^ u64::from(tid.0) << 40), 0);
            self.period = self.periods.next(nanos(plan.interval));
            self.due = now + self.periods.first(self.period);
        }
        (self.tid, self.plan) = (tid, plan);
        let first_period = match plan.event_sampling {
            None => Some(self.due.saturating_sub(now).max(MIN_FIRST_PERIOD)),
            Some(EventSampling { period, is_randomized: true, .. }) => {
                self.period = self.periods.next(period);
                Some(self.periods.first(period).max(period / 32))
            }
            Some(EventSampling { period, .. }) => {
                self.period = period;
                None
            }
        };
        self.restart(now, first_period, permit)
    }

    /// Whether a sample has fallen due since the counter or timer was started.
    pub fn has_fired(&self) -> bool {
        self.samples > 0
    }

    pub fn is_transferred(&self) -> bool {
        matches!(self.state, State::Transferred(_))
    }

    /// Goes on with the transferred counter `fd`, which overflows after each `period`. If that fails, the thread keeps its
    /// timer. Returns the number of samples that were due but never reached the handler.
    pub fn adopt(&mut self, tid: Tid, plan: SamplingPlan, fd: i32, period: u64) -> Result<u32, ArmError> {
        let delivery = Delivery { tid, signal: plan.signal, max_overflows: None };
        let counter = quota::check_mappings().and_then(|()| Ok(Counter::adopt(fd, delivery)?));
        let (counter, undelivered) =
            (counter.map_err(|denial| ArmError::without_counter(plan, denial))?, self.disarm());
        (self.tid, self.plan, self.period, self.self_triggered) = (tid, plan, period, 0);
        (self.state, self.stats, self.started) =
            (State::Transferred(counter), OverflowStats::EMPTY, self.cpu_time());
        self.due = self.started + period;
        Ok(undelivered)
    }

    /// Stops sampling, and returns how many samples were due but never reached the handler.
    pub fn disarm(&mut self) -> u32 {
        let DueSamples { count, missed, .. } = self.due();
        (self.state, self.samples) = (State::Idle, 0);
        count + missed
    }

    /// Unmaps the counter, and falls back to a timer if the plan samples CPU time. Returns the number of dropped
    /// samples and the error to report, or `None` if there is no counter.
    pub(crate) fn release_mapping(&mut self) -> Option<(u32, Result<(), ArmError>)> {
        self.counter()?;
        let (dropped, now) = (self.disarm(), self.cpu_time());
        self.due = now + self.periods.first(self.period);
        Some((dropped, self.restart(now, None, Some(Err(Denial::Mappings)))))
    }

    pub(crate) fn signal(&self) -> i32 {
        self.plan.signal
    }

    /// The `si_fd` of the counter's signals, if the thread has a counter.
    pub(crate) fn signal_fd(&self) -> Option<i32> {
        self.counter().map(|counter| counter.fd)
    }

    /// The period in nanoseconds, if CPU time is what is counted.
    pub fn period_in_time(&self) -> Option<u64> {
        self.plan.event_sampling.is_none().then_some(self.period)
    }

    pub(crate) fn weight_in_argument(&self, context: &libc::ucontext_t) -> Option<u64> {
        Some(arch::argument(context, self.plan.event_sampling?.argument?)? * self.period)
    }

    fn counter(&self) -> Option<&Counter> {
        match &self.state {
            State::First(counter) | State::Steady(counter) | State::Transferred(counter) => Some(counter),
            State::Idle | State::Timer { .. } => None,
        }
    }

    fn cpu_time(&self) -> u64 {
        clock::thread_cpu(self.tid).map_or(0, nanos)
    }

    fn user_time(&self) -> u64 {
        clock::thread_user_cpu(self.tid).map_or(0, nanos)
    }

    /// The number of overflows after which the kernel stops a counter with a real-time signal. Such signals queue up
    /// while they are blocked, and the application shares the queue. [`Self::advance`] replaces the counter half-way to
    /// the limit.
    fn max_overflows(&self, is_first: bool) -> Option<u32> {
        is_real_time(self.plan.signal).then(|| match is_first {
            true => MAX_FIRST_OVERFLOWS,
            false => {
                quota::queued_signals_per_counter().clamp(2 * MAX_FIRST_OVERFLOWS, 2 * SAMPLES_PER_PERIOD)
            }
        })
    }

    /// Replaces the counter or timer. `permit` is `None` if the plan has no counters.
    #[inline(never)]
    fn restart(
        &mut self,
        now: u64,
        first_period: Option<u64>,
        permit: Option<Result<Permit, Denial>>,
    ) -> Result<(), ArmError> {
        // The old counter goes first, since its locked pages may be the last ones available.
        (self.state, self.stats, self.samples, self.started) = (State::Idle, OverflowStats::EMPTY, 0, now);
        let (tid, SamplingPlan { counters, signal, event_sampling, .. }) = (self.tid, self.plan);
        let spec = event_sampling.map_or(PerfEventSpec::CPU_CLOCK, |event_sampling| event_sampling.event);
        let counter = counters.zip(permit).map(|(scope, permit)| {
            let delivery =
                Delivery { tid, signal, max_overflows: self.max_overflows(first_period.is_some()) };
            Ok(Counter::start(permit?, scope, spec, first_period.unwrap_or(self.period), delivery)?)
        });
        let outcome = match counter {
            Some(Ok(counter)) => {
                self.state =
                    if first_period.is_some() { State::First(counter) } else { State::Steady(counter) };
                if counters == Some(CounterScope::User) && event_sampling.is_none() {
                    self.started_in_user_mode = self.user_time();
                }
                return Ok(());
            }
            Some(Err(Denial::Kernel(Errno(libc::ESRCH)))) => return Ok(()),
            Some(Err(denial)) if event_sampling.is_some() => return Err(ArmError::NotSampled(denial)),
            Some(Err(denial)) => Err(ArmError::TimerFallback(denial)),
            None => Ok(()),
        };
        match Timer::start(tid, signal, self.due, self.period) {
            Ok(timer) => self.state = State::Timer { _running: timer },
            Err(_) if clock::thread_cpu(tid).is_none() => return Ok(()),
            Err(denial) => return Err(ArmError::NotSampled(denial)),
        }
        outcome
    }

    /// The whole periods that have ended by the thread's CPU clock, and have not been handled.
    fn periods_ended(&self) -> u32 {
        let late = self.cpu_time().checked_sub(self.due);
        late.and_then(|late| late.checked_div(self.period)).map_or(0, |periods| periods as u32 + 1)
    }

    /// As [`Self::periods_ended`], by the time in user mode. The kernel measures that only to a scheduler tick.
    fn user_periods_ended(&self) -> u32 {
        let ended = self.user_time().saturating_sub(self.started_in_user_mode).checked_div(self.period);
        ended.unwrap_or(0).saturating_sub(self.stats.recorded + self.stats.missed) as u32
    }

    /// The samples that are due now. A counter in its steady state needs no system call for this.
    pub(crate) fn due(&self) -> DueSamples<'_> {
        let Some(counter) = self.counter() else {
            let count = if matches!(self.state, State::Idle) { 0 } else { self.periods_ended() };
            return DueSamples::plain(count, self.period);
        };
        let records = counter.buffer().records();
        let mut due = DueSamples { stats: self.stats, ..DueSamples::plain(0, self.period) };
        due.stats.add(records.clone());
        due.warning = due.stats.was_throttled().then_some(ArmError::Throttled);
        let has_stopped = counter.max_overflows.is_some_and(|max| due.stats.overflows() >= max.into());
        if self.plan.event_sampling.is_some() {
            self.count_events(counter.buffer().run_times().unwrap_or_default(), has_stopped, &mut due);
        } else {
            self.count_cpu_time(records.may_be_incomplete(), has_stopped, &mut due);
        }
        due.stats.missed += u64::from(due.missed);
        DueSamples { records: Some(records), ..due }
    }

    /// Counts samples from the perf records, and reads the thread's CPU clock only if the records may be incomplete.
    fn count_cpu_time(&self, is_full: bool, has_stopped: bool, due: &mut DueSamples) {
        let recorded = (due.stats.recorded - self.stats.recorded) as u32;
        let throttled = due.stats.throttled - self.stats.throttled;
        let (is_first, is_user_only) =
            (matches!(self.state, State::First(_)), self.plan.counters == Some(CounterScope::User));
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
    fn count_events(&self, mut times: RunTimes, has_stopped: bool, due: &mut DueSamples) {
        let recorded = (due.stats.recorded - self.stats.recorded) as u32;
        let is_first = matches!(self.state, State::First(_));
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

    /// Discards the overflows that this handler has caused.
    fn discard_own_events(&mut self) -> Result<(), ArmError> {
        let (State::Steady(counter) | State::Transferred(counter)) = &self.state else { return Ok(()) };
        let (records, before) = (counter.buffer().records(), self.stats.recorded);
        records.consume();
        self.stats.add(records);
        self.self_triggered = if self.stats.recorded > before { self.self_triggered + 1 } else { 0 };
        if self.self_triggered < MAX_SELF_TRIGGERED {
            return Ok(());
        }
        self.state = State::Idle;
        Err(ArmError::Feedback)
    }

    /// Accounts for the handled samples, and draws a new period when one is due.
    pub(crate) fn advance(
        &mut self,
        HandledSamples { samples, stats, was_full }: HandledSamples,
    ) -> Result<(), ArmError> {
        self.due += u64::from(samples) * self.period;
        (self.stats, self.samples) = (stats, self.samples.saturating_add(samples));
        if self.plan.event_sampling.is_some() {
            self.discard_own_events()?;
        }
        let is_randomized =
            self.plan.event_sampling.is_none_or(|event_sampling| event_sampling.is_randomized);
        let must_replace = match &self.state {
            State::Idle | State::Timer { .. } | State::Transferred(_) => return Ok(()),
            State::First(_) => samples > 0,
            State::Steady(counter) => counter
                .max_overflows
                .is_some_and(|max| was_full || self.stats.overflows() >= u64::from(max / 2)),
        };
        if must_replace || is_randomized && self.samples >= SAMPLES_PER_PERIOD {
            return self.replace_counter(must_replace, is_randomized);
        }
        Ok(())
    }

    #[cold]
    fn replace_counter(&mut self, must_replace: bool, is_randomized: bool) -> Result<(), ArmError> {
        let permit = Permit::get();
        if permit.is_err() && !must_replace {
            // Keeping the old period is better than losing the counter.
            self.samples = 0;
            return Ok(());
        }
        if is_randomized && matches!(self.state, State::Steady(_)) {
            let mean = self
                .plan
                .event_sampling
                .map_or(nanos(self.plan.interval), |event_sampling| event_sampling.period);
            self.period = self.periods.next(mean);
        }
        let now = self.cpu_time();
        self.due = now + self.period;
        self.restart(now, None, Some(permit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 100_000;

    /// A trigger of the calling thread, which has used the CPU time for at least `periods` samples since it started.
    fn trigger(event_sampling: Option<EventSampling>, periods: u64) -> Trigger {
        let plan = SamplingPlan {
            counters: Some(CounterScope::UserAndKernel),
            event_sampling,
            ..Trigger::IDLE.plan
        };
        let mut trigger = Trigger { tid: Tid::current(), plan, period: PERIOD, ..Trigger::IDLE };
        trigger.due = trigger.cpu_time() + PERIOD;
        while trigger.cpu_time() < trigger.due + periods * PERIOD {}
        trigger
    }

    fn with_records(recorded: u64, throttled: u64) -> DueSamples<'static> {
        let mut due = DueSamples::plain(0, PERIOD);
        (due.stats.recorded, due.stats.throttled) = (recorded, throttled);
        due
    }

    #[test]
    fn cpu_time_during_a_throttle_counts_as_missed() {
        let trigger = trigger(None, 50);
        let (mut throttled, mut unthrottled) = (with_records(1, 29 * PERIOD + 1), with_records(1, 0));
        trigger.count_cpu_time(false, false, &mut throttled);
        trigger.count_cpu_time(false, false, &mut unthrottled);
        assert_eq!(
            [(throttled.count, throttled.missed), (unthrottled.count, unthrottled.missed)],
            [(1, 30), (1, 0)]
        );
    }

    #[test]
    fn events_missed_by_multiplexing_are_counted_once_and_explained() {
        let events = EventSampling {
            event: PerfEventSpec::default(),
            period: PERIOD,
            is_randomized: false,
            argument: None,
        };
        let (mut trigger, mut due) = (trigger(Some(events), 0), with_records(10, 0));
        trigger.count_events(RunTimes { enabled: 400, running: 100 }, false, &mut due);
        assert_eq!((due.count, due.missed, due.warning), (10, 30, Some(ArmError::Multiplexed)));

        (trigger.stats, due.stats.recorded) = (due.stats, 11);
        (trigger.stats.missed, due.stats.missed) = (30, 30);
        trigger.count_events(RunTimes { enabled: 440, running: 110 }, false, &mut due);
        assert_eq!((due.count, due.missed), (1, 3));
    }
}
