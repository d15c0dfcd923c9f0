//! Choosing what triggers samples, and saying what that choice cannot see.

use anyhow::Result;
use jvmprof_control::{Message, Severity};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::{Event, Options};
use jvmprof_sampler::Errno;
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::trigger::{self, ArmError, Occurrences, Plan, Scope};
use jvmprof_symbols::KernelSymbols;

use super::perf;
use crate::vm::{Vm, os_error};

const TIMERS_LOSE: &str = "no kernel stacks, and no finer than the scheduler's tick";
pub const PARANOID_FIX: &str = "run sysctl kernel.perf_event_paranoid=1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Execution {
    Counters(Scope),
    ThreadTimers,
    ProcessTimer,
    /// Counters of anything but CPU time.
    Occurrences(Scope, Occurrences),
}

impl Execution {
    /// `None` if the run has no counters or timers. The message is what follows "sampling".
    pub fn choose(vm: &Vm, options: &Options) -> Result<Option<(Self, Message)>> {
        Ok(match &options.events.execution {
            None | Some(Event::Calls(_)) => None,
            Some(Event::Perf(name)) => {
                let (scope, occurrences) = perf::open(vm, name, options)?;
                let place = if scope == Scope::User { " in user mode" } else { "" };
                let text = format!("one in {} of {name}{place}", occurrences.period);
                Some((Self::Occurrences(scope, occurrences), Message { severity: Severity::Info, text }))
            }
            Some(event) => Some(Self::of_cpu_time(event, options)),
        })
    }

    /// The best source that `options` allow and the kernel permits.
    pub fn of_cpu_time(event: &Event, options: &Options) -> (Self, Message) {
        let every = format!("every {:?}", options.events.interval);
        let info = |engine, text| (engine, Message { severity: Severity::Info, text });
        let warn = |engine, text| (engine, Message { severity: Severity::Warning, text });
        let (full, user) = (Self::Counters(Scope::UserAndKernel), Self::Counters(Scope::User));
        match event {
            Event::ThreadTimer => info(Self::ThreadTimers, format!("with CPU timers {every}: {TIMERS_LOSE}")),
            Event::ProcessTimer => info(Self::ProcessTimer, format!("with itimer {every}: {TIMERS_LOSE}")),
            _ if !options.user_only && trigger::permitted(Scope::UserAndKernel).is_ok() => {
                if KernelSymbols::are_visible() {
                    info(full, format!("with perf_events {every}, with kernel stacks"))
                } else {
                    let fix = "to name their frames, run sysctl kernel.kptr_restrict=0";
                    warn(full, format!("with perf_events {every}, with unnamed kernel stacks; {fix}"))
                }
            }
            _ => {
                let user_only =
                    format!("with user-only perf_events {every}: time in the kernel is not sampled");
                match trigger::permitted(Scope::User) {
                    Ok(()) if options.user_only => info(user, user_only),
                    Ok(()) => {
                        warn(user, format!("{user_only}; to see it, {PARANOID_FIX} or use event=ctimer"))
                    }
                    Err(cause) => warn(
                        Self::ThreadTimers,
                        format!(
                            "with CPU timers {every}, as perf_events are forbidden ({}): {TIMERS_LOSE}; \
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
            Self::Counters(Scope::UserAndKernel) | Self::Occurrences(Scope::UserAndKernel, _) => {
                "perf_events"
            }
            Self::Counters(Scope::User) | Self::Occurrences(Scope::User, _) => "perf_events_user",
            Self::ThreadTimers => "ctimer",
            Self::ProcessTimer => "itimer",
        }
    }

    pub fn has_kernel_frames(self) -> bool {
        matches!(self, Self::Counters(Scope::UserAndKernel) | Self::Occurrences(Scope::UserAndKernel, _))
    }

    pub fn metric(self, options: &Options) -> Metric {
        let (name, unit, interval) = match (self, &options.events.execution) {
            (Self::Occurrences(_, occurrences), Some(event)) => {
                (event.name(), Unit::Events, occurrences.period)
            }
            _ => ("cpu", Unit::Nanoseconds, nanos(options.events.interval)),
        };
        Metric { kind: SampleKind::Execution, name: name.into(), unit, interval }
    }

    /// What each thread gets, if anything.
    pub fn plan(self, options: &Options) -> Option<Plan> {
        let (counters, occurrences) = match self {
            Self::Counters(scope) => (Some(scope), None),
            Self::Occurrences(scope, occurrences) => (Some(scope), Some(occurrences)),
            Self::ThreadTimers => (None, None),
            Self::ProcessTimer => return None,
        };
        Some(Plan { interval: options.events.interval, signal: options.signal, counters, occurrences })
    }
}

pub fn explain(arm_error: ArmError, options: &Options) -> String {
    match arm_error {
        ArmError::Feedback => {
            "some threads are no longer sampled, as taking a sample causes this event; raise interval=".into()
        }
        ArmError::Nothing(cause) if matches!(options.events.execution, Some(Event::Perf(_))) => format!(
            "some threads are not sampled, as they could get no counter ({}); each needs 8 KiB of ulimit -l",
            os_error(cause)
        ),
        ArmError::Timer(Errno(libc::EPERM | libc::ENOMEM)) => format!(
            "locked memory ran out, so further threads have CPU timers: {TIMERS_LOSE}; \
             raise ulimit -l or kernel.perf_event_mlock_kb by 8 KiB for each thread"
        ),
        ArmError::Timer(cause) => {
            format!(
                "some threads have CPU timers, as perf_events failed ({}): {TIMERS_LOSE}",
                os_error(cause)
            )
        }
        ArmError::Nothing(cause) => {
            format!(
                "some threads are not sampled, as they could get no timer ({}); raise ulimit -i",
                os_error(cause)
            )
        }
    }
}
