//! What makes a thread take samples, and how many of them each signal stands for.

pub(crate) mod counter;
mod periods;
pub(crate) mod timer;

use core::time::Duration;

pub use counter::{PerfEventSpec, Scope, caused_by_a_signal, permitted, try_open, warm_up};
pub use timer::set_process_timer;

use crate::clock::{self, nanos};
use crate::threads::Tid;
use crate::{Errno, arch};
use counter::{Counter, Overflows};
use periods::Periods;
use timer::Timer;

/// A counter repeats its first period until it is replaced. Shorter ones would swamp the thread till then.
const SHORTEST_FIRST_PERIOD: u64 = 100_000;
/// No fixed period is out of step with every program, so after this many samples another is drawn.
const SAMPLES_PER_PERIOD: u32 = 512;
/// A thread that spent longer in user mode without answering had the signal blocked, in nanoseconds.
const LONGEST_UNBLOCKED_DELAY: u64 = 2_000_000;
/// The same for other events, in overflows: a processor's counter may run over a few times before it is heard.
const MAX_UNANSWERED: u32 = 16;
/// When this many handlers in a row cause an overflow themselves, their thread gets nowhere.
const MAX_ECHOES: u32 = 200;

/// An event other than CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrences {
    pub counted: PerfEventSpec,
    pub period: u64,
    /// Whether periods are drawn as for CPU time. That takes counters that are quick to replace.
    pub is_varied: bool,
    /// The argument, from 1, of the function under a breakpoint that says how much a call counts for.
    pub argument: Option<u8>,
}

/// How threads are to be sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub interval: Duration,
    pub signal: i32,
    /// The scope of perf_event counters, or `None` for CPU timers.
    pub counters: Option<Scope>,
    /// What the counters count in place of CPU time.
    pub occurrences: Option<Occurrences>,
}

/// Why a thread did not get what the plan asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmError {
    /// It has a timer in place of a counter.
    Timer(Errno),
    /// It is not sampled.
    Nothing(Errno),
    /// It is sampled no more, as each sample caused the next.
    Feedback,
}

enum Source {
    Idle,
    Timer {
        _running: Timer,
    },
    /// A counter on the short, random period that leads to the first sample.
    First(Counter),
    Steady {
        counter: Counter,
        samples: u32,
    },
}

/// One thread's counter or timer. Times are nanoseconds of that thread's CPU clock.
pub struct Trigger {
    source: Source,
    plan: Plan,
    periods: Periods,
    period: u64,
    /// When the next sample is due.
    due: u64,
    echoes: u32,
    /// Until this time since boot the thread is left to run, after a sample that took most of a period.
    pub(crate) rest_until: Duration,
}

/// The samples that one signal stands for.
pub(crate) struct Due<'a> {
    pub count: u32,
    /// Further ones, of which the kernel had no room for a record.
    pub lost: u32,
    pub weight: u64,
    pub overflows: Option<Overflows<'a>>,
    /// More overflows in user mode than this mean that the signal was blocked.
    pub most_unanswered: u32,
}

impl Due<'_> {
    pub fn plain(count: u32, weight: u64) -> Self {
        Self { count, lost: 0, weight, overflows: None, most_unanswered: u32::MAX }
    }
}

impl Trigger {
    pub(crate) const IDLE: Self = Self {
        source: Source::Idle,
        plan: Plan { interval: Duration::ZERO, signal: 0, counters: None, occurrences: None },
        echoes: 0,
        periods: Periods::new(0),
        period: 0,
        due: 0,
        rest_until: Duration::ZERO,
    };

    /// Starts sampling `tid`, or moves it to another plan without losing its place in the period.
    pub fn arm(&mut self, tid: Tid, plan: Plan) -> Result<(), ArmError> {
        let Some(now) = clock::thread_cpu(tid).map(nanos) else { return Ok(()) };
        if matches!(self.source, Source::Idle) {
            (self.periods, self.echoes) = (Periods::new(nanos(clock::now()) ^ u64::from(tid.0) << 40), 0);
            self.period = self.periods.next(nanos(plan.interval));
            self.due = now + self.periods.first(self.period);
        }
        self.plan = plan;
        match plan.occurrences {
            None => self.restart(tid, self.due.saturating_sub(now).max(SHORTEST_FIRST_PERIOD), Source::First),
            Some(Occurrences { period, is_varied: true, .. }) => {
                self.period = self.periods.next(period);
                let first = self.periods.first(period).max(period / 32);
                self.restart(tid, first, Source::First)
            }
            Some(Occurrences { period, .. }) => {
                self.period = period;
                self.restart(tid, period, |counter| Source::Steady { counter, samples: 0 })
            }
        }
    }

    pub(crate) fn sends(&self, signal: i32) -> bool {
        self.plan.signal == signal
    }

    /// In nanoseconds, if it is CPU time that is counted.
    pub(crate) fn period_in_time(&self) -> Option<u64> {
        self.plan.occurrences.is_none().then_some(self.period)
    }

    pub(crate) fn weight_in_argument(&self, context: &libc::ucontext_t) -> Option<u64> {
        Some(arch::argument(context, self.plan.occurrences?.argument?)? * self.period)
    }

    fn restart(&mut self, tid: Tid, period: u64, source: fn(Counter) -> Source) -> Result<(), ArmError> {
        // The old counter goes first: its locked pages may be the last ones to be had.
        self.source = Source::Idle;
        let Plan { counters, signal, occurrences, .. } = self.plan;
        let counted = occurrences.map_or(PerfEventSpec::CPU_CLOCK, |occurrences| occurrences.counted);
        let outcome = match counters.map(|scope| Counter::start(tid, scope, counted, signal, period)) {
            Some(Ok(counter)) => {
                self.source = source(counter);
                return Ok(());
            }
            Some(Err(Errno(libc::ESRCH))) => return Ok(()),
            Some(Err(cause)) if occurrences.is_some() => return Err(ArmError::Nothing(cause)),
            Some(Err(cause)) => Err(ArmError::Timer(cause)),
            None => Ok(()),
        };
        match Timer::start(tid, signal, self.due, self.period) {
            Ok(timer) => self.source = Source::Timer { _running: timer },
            Err(_) if clock::thread_cpu(tid).is_none() => return Ok(()),
            Err(cause) => return Err(ArmError::Nothing(cause)),
        }
        outcome
    }

    /// Stops sampling, and returns how many samples were due but never reached the handler.
    pub fn disarm(&mut self, tid: Tid) -> u32 {
        let Due { count, lost, .. } = self.due(tid);
        self.source = Source::Idle;
        count + lost
    }

    /// The whole periods that have ended by the thread's CPU clock.
    fn periods_ended(&self, tid: Tid) -> u32 {
        let late = clock::thread_cpu(tid).and_then(|now| nanos(now).checked_sub(self.due));
        late.and_then(|late| late.checked_div(self.period)).map_or(0, |periods| periods as u32 + 1)
    }

    /// The samples that are due now. A steady counter tells that without a system call.
    pub(crate) fn due(&self, tid: Tid) -> Due<'_> {
        // The CPU clock runs in the kernel too, so it cannot stand in for a counter that does not.
        let by_clock = |least: u32| match self.plan.counters {
            Some(Scope::User) => least,
            _ if self.plan.occurrences.is_some() => least,
            _ => self.periods_ended(tid).max(least),
        };
        let (count, overflows) = match &self.source {
            Source::Idle => (0, None),
            Source::Timer { .. } => (self.periods_ended(tid), None),
            Source::First(counter) => {
                let overflows = counter.overflows();
                (overflows.clone().next().map_or(0, |_| by_clock(1)), Some(overflows))
            }
            Source::Steady { counter, .. } => {
                let overflows = counter.overflows();
                let seen = overflows.clone().count() as u32;
                (if overflows.may_be_incomplete() { by_clock(seen) } else { seen }, Some(overflows))
            }
        };
        let (lost, most_unanswered) = match (self.plan.occurrences, &overflows) {
            (Some(_), Some(overflows)) => (overflows.lost(), MAX_UNANSWERED),
            _ => (0, 1 + LONGEST_UNBLOCKED_DELAY.checked_div(self.period).unwrap_or(0) as u32),
        };
        Due { count, lost, weight: self.period, overflows, most_unanswered }
    }

    /// Throws away the events that this handler has caused.
    fn drop_echoes(&mut self) -> Result<(), ArmError> {
        let Source::Steady { counter, .. } = &self.source else { return Ok(()) };
        let overflows = counter.overflows();
        self.echoes = overflows.clone().next().map_or(0, |_| self.echoes + 1);
        overflows.consume();
        if self.echoes < MAX_ECHOES {
            return Ok(());
        }
        self.source = Source::Idle;
        Err(ArmError::Feedback)
    }

    /// Notes that `count` samples were taken, and moves on to a new period when it is time for one.
    pub(crate) fn advance(&mut self, tid: Tid, count: u32) -> Result<(), ArmError> {
        if let Some(occurrences) = self.plan.occurrences {
            self.drop_echoes()?;
            if !occurrences.is_varied {
                return Ok(());
            }
        }
        self.due += u64::from(count) * self.period;
        match &mut self.source {
            Source::First(_) if count > 0 => {}
            Source::Steady { samples, .. } => {
                *samples = samples.saturating_add(count);
                if *samples < SAMPLES_PER_PERIOD {
                    return Ok(());
                }
                let mean =
                    self.plan.occurrences.map_or(nanos(self.plan.interval), |occurrences| occurrences.period);
                self.period = self.periods.next(mean);
            }
            _ => return Ok(()),
        }
        self.due = clock::thread_cpu(tid).map_or(0, nanos) + self.period;
        self.restart(tid, self.period, |counter| Source::Steady { counter, samples: 0 })
    }
}
