//! What makes a thread take samples, and how many of them each signal stands for.

pub(crate) mod counter;
mod periods;
pub(crate) mod timer;

use core::time::Duration;

pub use counter::{Scope, permitted, warm_up};
pub use timer::set_process_timer;

use crate::Errno;
use crate::clock::{self, nanos};
use crate::threads::Tid;
use counter::{Counter, Overflows};
use periods::Periods;
use timer::Timer;

/// A counter repeats its first period until it is replaced. Shorter ones would swamp the thread till then.
const SHORTEST_FIRST_PERIOD: u64 = 100_000;
/// No fixed period is out of step with every program, so after this many samples another is drawn.
const SAMPLES_PER_PERIOD: u32 = 512;

/// How threads are to be sampled.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub interval: Duration,
    pub signal: i32,
    /// The scope of perf_event counters, or `None` for CPU timers.
    pub counters: Option<Scope>,
}

/// Why a thread did not get what the plan asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// It has a timer in place of a counter.
    Timer(Errno),
    /// It is not sampled.
    Nothing(Errno),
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
    /// Until this time since boot the thread is left to run, after a sample that took most of a period.
    pub(crate) rest_until: Duration,
}

/// The samples that one signal stands for.
pub(crate) struct Due<'a> {
    pub count: u32,
    pub weight: Duration,
    pub overflows: Option<Overflows<'a>>,
}

impl Trigger {
    pub(crate) const IDLE: Self = Self {
        source: Source::Idle,
        plan: Plan { interval: Duration::ZERO, signal: 0, counters: None },
        periods: Periods::new(0),
        period: 0,
        due: 0,
        rest_until: Duration::ZERO,
    };

    /// Starts sampling `tid`, or moves it to another plan without losing its place in the period.
    pub fn arm(&mut self, tid: Tid, plan: Plan) -> Result<(), Shortfall> {
        let Some(now) = clock::thread_cpu(tid).map(nanos) else { return Ok(()) };
        if matches!(self.source, Source::Idle) {
            self.periods = Periods::new(nanos(clock::now()) ^ u64::from(tid.0) << 40);
            self.period = self.periods.next(nanos(plan.interval));
            self.due = now + self.periods.first(self.period);
        }
        self.plan = plan;
        self.restart(tid, self.due.saturating_sub(now).max(SHORTEST_FIRST_PERIOD), Source::First)
    }

    fn restart(&mut self, tid: Tid, period: u64, source: fn(Counter) -> Source) -> Result<(), Shortfall> {
        // The old counter goes first: its locked pages may be the last ones to be had.
        self.source = Source::Idle;
        let Plan { counters, signal, .. } = self.plan;
        let outcome = match counters.map(|scope| Counter::start(tid, scope, signal, period)) {
            Some(Ok(counter)) => {
                self.source = source(counter);
                return Ok(());
            }
            Some(Err(Errno(libc::ESRCH))) => return Ok(()),
            Some(Err(cause)) => Err(Shortfall::Timer(cause)),
            None => Ok(()),
        };
        match Timer::start(tid, signal, self.due, self.period) {
            Ok(timer) => self.source = Source::Timer { _running: timer },
            Err(_) if clock::thread_cpu(tid).is_none() => return Ok(()),
            Err(cause) => return Err(Shortfall::Nothing(cause)),
        }
        outcome
    }

    /// Stops sampling, and returns how many samples were due but never reached the handler.
    pub fn disarm(&mut self, tid: Tid) -> u32 {
        let missed = self.due(tid).count;
        self.source = Source::Idle;
        missed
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
        Due { count, weight: Duration::from_nanos(self.period), overflows }
    }

    /// Notes that `count` samples were taken, and moves on to a new period when it is time for one.
    pub(crate) fn advance(&mut self, tid: Tid, count: u32) -> Result<(), Shortfall> {
        self.due += u64::from(count) * self.period;
        match &mut self.source {
            Source::First(_) if count > 0 => {}
            Source::Steady { samples, .. } => {
                *samples = samples.saturating_add(count);
                if *samples < SAMPLES_PER_PERIOD {
                    return Ok(());
                }
                self.period = self.periods.next(nanos(self.plan.interval));
            }
            _ => return Ok(()),
        }
        self.due = clock::thread_cpu(tid).map_or(0, nanos) + self.period;
        self.restart(tid, self.period, |counter| Source::Steady { counter, samples: 0 })
    }
}
