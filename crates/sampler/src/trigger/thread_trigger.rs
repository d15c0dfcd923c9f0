//! The life cycle of one thread's counter or timer.

use core::time::Duration;

use super::counter::{Counter, Delivery, Permit};
use super::due::{DueSamples, HandledSamples, MAX_FIRST_OVERFLOWS, Progress};
use super::error::{ArmError, Denial};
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

/// One thread's counter or timer.
pub struct Trigger {
    state: State,
    plan: SamplingPlan,
    periods: PeriodGenerator,
    progress: Progress,
    /// The samples, recorded or dropped, since the period was drawn.
    samples: u32,
    /// How many handlers in a row have caused an overflow themselves.
    self_triggered: u32,
}

impl Trigger {
    pub(crate) const IDLE: Self = Self {
        state: State::Idle,
        plan: SamplingPlan { interval: Duration::ZERO, signal: 0, counters: None, event_sampling: None },
        periods: PeriodGenerator::new(0),
        progress: Progress::NONE,
        samples: 0,
        self_triggered: 0,
    };

    /// Starts sampling `tid`, or moves it to another plan without losing its place in the period.
    pub fn arm(&mut self, tid: Tid, plan: SamplingPlan) -> Result<(), ArmError> {
        let permit =
            plan.counters.map(|_| Permit::get().and_then(|permit| quota::check_mappings().map(|()| permit)));
        let Some(now) = clock::thread_cpu(tid).map(nanos) else { return Ok(()) };
        if matches!(self.state, State::Idle) {
            (self.periods, self.self_triggered) =
                (PeriodGenerator::new(nanos(clock::now()) ^ u64::from(tid.0) << 40), 0);
            self.progress.period = self.periods.next(nanos(plan.interval));
            self.progress.due = now + self.periods.first(self.progress.period);
        }
        (self.progress.tid, self.plan) = (tid, plan);
        let first_period = match plan.event_sampling {
            None => Some(self.progress.due.saturating_sub(now).max(MIN_FIRST_PERIOD)),
            Some(EventSampling { period, is_randomized: true, .. }) => {
                self.progress.period = self.periods.next(period);
                Some(self.periods.first(period).max(period / 32))
            }
            Some(EventSampling { period, .. }) => {
                self.progress.period = period;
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
        (self.progress.tid, self.plan, self.progress.period, self.self_triggered) = (tid, plan, period, 0);
        (self.state, self.progress.stats, self.progress.started) =
            (State::Transferred(counter), OverflowStats::EMPTY, self.progress.cpu_time());
        self.progress.due = self.progress.started + period;
        Ok(undelivered)
    }

    /// Stops sampling, and returns how many samples were due but never reached the handler.
    pub fn disarm(&mut self) -> u32 {
        let DueSamples { count, missed, .. } = self.due();
        (self.state, self.samples) = (State::Idle, 0);
        count + missed
    }

    /// Unmaps the counter, and falls back to a timer if the plan samples CPU time. Returns the number of undelivered
    /// samples and the error to report, or `None` if there is no counter.
    pub(crate) fn release_mapping(&mut self) -> Option<(u32, Result<(), ArmError>)> {
        self.counter()?;
        let (dropped, now) = (self.disarm(), self.progress.cpu_time());
        self.progress.due = now + self.periods.first(self.progress.period);
        Some((dropped, self.restart(now, None, Some(Err(Denial::Mappings)))))
    }

    pub(crate) fn tid(&self) -> Tid {
        self.progress.tid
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
        self.plan.event_sampling.is_none().then_some(self.progress.period)
    }

    pub(crate) fn weight_in_argument(&self, context: &libc::ucontext_t) -> Option<u64> {
        Some(arch::argument(context, self.plan.event_sampling?.argument?)? * self.progress.period)
    }

    fn counter(&self) -> Option<&Counter> {
        match &self.state {
            State::First(counter) | State::Steady(counter) | State::Transferred(counter) => Some(counter),
            State::Idle | State::Timer { .. } => None,
        }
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
        (self.state, self.progress.stats, self.samples, self.progress.started) =
            (State::Idle, OverflowStats::EMPTY, 0, now);
        let (tid, SamplingPlan { counters, signal, event_sampling, .. }) = (self.progress.tid, self.plan);
        let spec = event_sampling.map_or(PerfEventSpec::CPU_CLOCK, |event_sampling| event_sampling.event);
        let counter = counters.zip(permit).map(|(scope, permit)| {
            let delivery =
                Delivery { tid, signal, max_overflows: self.max_overflows(first_period.is_some()) };
            Ok(Counter::start(permit?, scope, spec, first_period.unwrap_or(self.progress.period), delivery)?)
        });
        let outcome = match counter {
            Some(Ok(counter)) => {
                self.state =
                    if first_period.is_some() { State::First(counter) } else { State::Steady(counter) };
                if counters == Some(CounterScope::User) && event_sampling.is_none() {
                    self.progress.started_in_user_mode = self.progress.user_time();
                }
                return Ok(());
            }
            Some(Err(Denial::Kernel(Errno(libc::ESRCH)))) => return Ok(()),
            Some(Err(denial)) if event_sampling.is_some() => return Err(ArmError::NotSampled(denial)),
            Some(Err(denial)) => Err(ArmError::TimerFallback(denial)),
            None => Ok(()),
        };
        match Timer::start(tid, signal, self.progress.due, self.progress.period) {
            Ok(timer) => self.state = State::Timer { _running: timer },
            Err(_) if clock::thread_cpu(tid).is_none() => return Ok(()),
            Err(denial) => return Err(ArmError::NotSampled(denial)),
        }
        outcome
    }

    /// The samples that are due now. A counter in its steady state needs no system call for this.
    pub(crate) fn due(&self) -> DueSamples<'_> {
        match (self.counter(), &self.state) {
            (Some(counter), state) => {
                self.progress.due_by_counter(counter, &self.plan, matches!(state, State::First(_)))
            }
            (None, State::Idle) => DueSamples::plain(0, self.progress.period),
            (None, _) => DueSamples::plain(self.progress.periods_ended(), self.progress.period),
        }
    }

    /// Discards the overflows that this handler has caused.
    fn discard_own_events(&mut self) -> Result<(), ArmError> {
        let (State::Steady(counter) | State::Transferred(counter)) = &self.state else { return Ok(()) };
        let (records, before) = (counter.buffer().records(), self.progress.stats.recorded);
        records.consume();
        self.progress.stats.add(records);
        self.self_triggered = if self.progress.stats.recorded > before { self.self_triggered + 1 } else { 0 };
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
        self.progress.due += u64::from(samples) * self.progress.period;
        (self.progress.stats, self.samples) = (stats, self.samples.saturating_add(samples));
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
                .is_some_and(|max| was_full || self.progress.stats.overflows() >= u64::from(max / 2)),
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
            self.progress.period = self.periods.next(mean);
        }
        let now = self.progress.cpu_time();
        self.progress.due = now + self.progress.period;
        self.restart(now, None, Some(permit))
    }
}
