//! Choosing what triggers samples, and saying what that choice cannot see.

use jvmprof_collector::native::KernelSymbols;
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Event, Options};
use jvmprof_sampler::Errno;
use jvmprof_sampler::trigger::{self, Plan, Scope, Shortfall};

use crate::vm::os_error;

const TIMERS_LOSE: &str = "no kernel stacks, and no finer than the scheduler's tick";
const PARANOID_FIX: &str = "run sysctl kernel.perf_event_paranoid=1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Counters(Scope),
    ThreadTimers,
    ProcessTimer,
}

impl Engine {
    /// The best engine that `options` allow and the kernel permits, and the line that says so.
    pub fn choose(options: &Options) -> (Self, Message) {
        let every = format!("every {:?}", options.interval);
        let info = |engine, text| (engine, Message { severity: Severity::Info, text });
        let warn = |engine, text| (engine, Message { severity: Severity::Warning, text });
        let (full, user) = (Self::Counters(Scope::UserAndKernel), Self::Counters(Scope::User));
        match options.event {
            Event::ThreadTimer => {
                info(Self::ThreadTimers, format!("sampling with CPU timers {every}: {TIMERS_LOSE}"))
            }
            Event::ProcessTimer => {
                info(Self::ProcessTimer, format!("sampling with itimer {every}: {TIMERS_LOSE}"))
            }
            Event::Cpu if !options.user_only && trigger::permitted(Scope::UserAndKernel).is_ok() => {
                if KernelSymbols::are_visible() {
                    info(full, format!("sampling with perf_events {every}, with kernel stacks"))
                } else {
                    let fix = "to name their frames, run sysctl kernel.kptr_restrict=0";
                    warn(
                        full,
                        format!("sampling with perf_events {every}, with unnamed kernel stacks; {fix}"),
                    )
                }
            }
            Event::Cpu => {
                let user_only =
                    format!("sampling with user-only perf_events {every}: time in the kernel is not sampled");
                match trigger::permitted(Scope::User) {
                    Ok(()) if options.user_only => info(user, user_only),
                    Ok(()) => {
                        warn(user, format!("{user_only}; to see it, {PARANOID_FIX} or use event=ctimer"))
                    }
                    Err(cause) => warn(
                        Self::ThreadTimers,
                        format!(
                            "sampling with CPU timers {every}, as perf_events are forbidden ({}): {TIMERS_LOSE}; \
                             {PARANOID_FIX}, and in a container let seccomp allow perf_event_open",
                            os_error(cause)
                        ),
                    ),
                }
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Counters(Scope::UserAndKernel) => "perf_events",
            Self::Counters(Scope::User) => "perf_events_user",
            Self::ThreadTimers => "ctimer",
            Self::ProcessTimer => "itimer",
        }
    }

    /// What each thread gets, if anything.
    pub fn plan(self, options: &Options) -> Option<Plan> {
        let plan = |counters| Some(Plan { interval: options.interval, signal: options.signal, counters });
        match self {
            Self::Counters(scope) => plan(Some(scope)),
            Self::ThreadTimers => plan(None),
            Self::ProcessTimer => None,
        }
    }
}

pub fn explain(shortfall: Shortfall) -> String {
    match shortfall {
        Shortfall::Timer(Errno(libc::EPERM | libc::ENOMEM)) => format!(
            "locked memory ran out, so further threads have CPU timers: {TIMERS_LOSE}; \
             raise ulimit -l or kernel.perf_event_mlock_kb by 8 KiB for each thread"
        ),
        Shortfall::Timer(cause) => {
            format!(
                "some threads have CPU timers, as perf_events failed ({}): {TIMERS_LOSE}",
                os_error(cause)
            )
        }
        Shortfall::Nothing(cause) => {
            format!(
                "some threads are not sampled, as they could get no timer ({}); raise ulimit -i",
                os_error(cause)
            )
        }
    }
}
