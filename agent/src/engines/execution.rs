//! Chooses the counters or timers behind execution samples, and explains the limits of that choice.

use std::ffi::CString;

use anyhow::Result;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_control::{Message, Severity};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::{Event, Options};
use jvmprof_sampler::Errno;
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::trigger::{self, ArmError, CounterScope, Denial, EventSampling, SamplingPlan};
use jvmprof_symbols::KernelSymbols;

use super::denial::{PARANOID_FIX, explain_denial};
use super::perf;
use crate::process::os_error;
use crate::vm::Vm;

const TIMER_LIMITS: &str = "no kernel stacks, and the resolution is one scheduler tick";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Execution {
    Counters(CounterScope),
    ThreadTimers,
    ProcessTimer,
    /// perf_events counters of any event other than CPU time.
    EventSampling(CounterScope, EventSampling),
    /// Counters that the launcher opens, of CPU time or of another event.
    Transferred(Option<EventSampling>),
}

/// The counters or timers that a run has chosen.
pub struct PreparedExecution {
    pub engine: Execution,
    /// The text follows the word "sampling" in the run's first message.
    pub message: Message,
    /// The kernel reads this string whenever a thread gets its kprobe or uprobe.
    _probe_target: Option<CString>,
}

impl Execution {
    /// Returns `None` if the run has no counters or timers.
    pub fn choose(options: &Options, source: Option<&CounterSource>) -> Result<Option<PreparedExecution>> {
        let mut probe_target = None;
        let mut choice = match (&options.events.execution, source) {
            (None | Some(Event::Calls(_)), _) => None,
            (Some(event), Some(source)) => Some(Self::transferred(event, options, source.default_period)),
            (Some(Event::Perf(name)), None) => {
                let (scope, event_sampling, target) = perf::open(name, options)?;
                probe_target = target;
                let place = if scope == CounterScope::User { " in user mode" } else { "" };
                let text = format!("{name}{place} (interval {})", event_sampling.period);
                Some((Self::EventSampling(scope, event_sampling), Message { severity: Severity::Info, text }))
            }
            (Some(event), None) => Some(Self::for_cpu_time(event, options)),
        };
        if let Some((_, message)) =
            choice.as_mut().filter(|_| Vm::get().is_some_and(|vm| displaces_jdk_sampler(vm, options)))
        {
            message.severity = Severity::Warning;
            message.text += ". The JDK records no jdk.CPUTimeSample while jvmprof uses SIGPROF; use signal=26 to get both";
        }
        Ok(choice.map(|(engine, message)| PreparedExecution { engine, message, _probe_target: probe_target }))
    }

    fn transferred(event: &Event, options: &Options, default_period: u64) -> (Self, Message) {
        let period = options.events.period.unwrap_or(default_period);
        let events =
            EventSampling { event: Default::default(), period, is_randomized: false, argument: None };
        let (events, what) = match event {
            Event::Perf(name) => (Some(events), format!("{name} (interval {period})")),
            _ => (None, format!("CPU time every {:?}", options.events.interval)),
        };
        let text = format!("{what} with perf_events from the launcher, with kernel stacks");
        (Self::Transferred(events), Message { severity: Severity::Info, text })
    }

    /// Returns the best source of CPU time samples that `options` allow and the kernel permits.
    pub fn for_cpu_time(event: &Event, options: &Options) -> (Self, Message) {
        let every = format!("every {:?}", options.events.interval);
        let info = |engine, text| (engine, Message { severity: Severity::Info, text });
        let warn = |engine, text| (engine, Message { severity: Severity::Warning, text });
        let (full, user) = (Self::Counters(CounterScope::UserAndKernel), Self::Counters(CounterScope::User));
        match event {
            Event::ThreadTimer => {
                info(Self::ThreadTimers, format!("CPU time {every} with CPU timers: {TIMER_LIMITS}"))
            }
            Event::ProcessTimer => {
                info(Self::ProcessTimer, format!("CPU time {every} with itimer: {TIMER_LIMITS}"))
            }
            _ if !options.user_only && trigger::check_permission(CounterScope::UserAndKernel).is_ok() => {
                if KernelSymbols::are_visible() {
                    info(full, format!("CPU time {every} with perf_events, with kernel stacks"))
                } else {
                    let fix =
                        "for kernel symbols, run sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1";
                    warn(
                        full,
                        format!("CPU time {every} with perf_events, with unnamed kernel stacks; {fix}"),
                    )
                }
            }
            _ => {
                let user_only =
                    format!("CPU time {every} with user-only perf_events: time in the kernel is not sampled");
                match trigger::check_permission(CounterScope::User) {
                    Ok(()) if options.user_only => info(user, user_only),
                    Ok(()) => {
                        warn(user, format!("{user_only}; to see it, {PARANOID_FIX} or use event=ctimer"))
                    }
                    Err(denial) => {
                        let (cause, fix) = explain_denial(denial);
                        let text = format!(
                            "CPU time {every} with CPU timers, because perf_events cannot be used ({cause})"
                        );
                        warn(Self::ThreadTimers, format!("{text}: {TIMER_LIMITS}; {fix}"))
                    }
                }
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Counters(CounterScope::UserAndKernel)
            | Self::EventSampling(CounterScope::UserAndKernel, _)
            | Self::Transferred(_) => "perf_events",
            Self::Counters(CounterScope::User) | Self::EventSampling(CounterScope::User, _) => {
                "perf_events_user"
            }
            Self::ThreadTimers => "ctimer",
            Self::ProcessTimer => "itimer",
        }
    }

    pub fn has_kernel_frames(self) -> bool {
        matches!(
            self,
            Self::Counters(CounterScope::UserAndKernel)
                | Self::EventSampling(CounterScope::UserAndKernel, _)
                | Self::Transferred(_)
        )
    }

    pub fn metric(self, options: &Options) -> Metric {
        let (name, unit, interval) = match (self, &options.events.execution) {
            (
                Self::EventSampling(_, event_sampling) | Self::Transferred(Some(event_sampling)),
                Some(event),
            ) => (event.name(), Unit::Events, event_sampling.period),
            _ => ("cpu", Unit::Nanoseconds, nanos(options.events.interval)),
        };
        Metric { kind: SampleKind::Execution, name: name.into(), unit, interval }
    }

    /// Returns the counter or timer to arm on each thread as it starts, if any.
    pub fn first_plan(self, options: &Options) -> Option<SamplingPlan> {
        match self {
            Self::Transferred(None) => Self::ThreadTimers.plan(options),
            Self::Transferred(Some(_)) => None,
            _ => self.plan(options),
        }
    }

    /// Returns the counter or timer that each thread is to have, or `None` for the process-wide timer.
    pub fn plan(self, options: &Options) -> Option<SamplingPlan> {
        let (counters, event_sampling) = match self {
            Self::Counters(scope) => (Some(scope), None),
            Self::EventSampling(scope, event_sampling) => (Some(scope), Some(event_sampling)),
            Self::Transferred(event_sampling) => (Some(CounterScope::UserAndKernel), event_sampling),
            Self::ThreadTimers => (None, None),
            Self::ProcessTimer => return None,
        };
        Some(SamplingPlan {
            interval: options.events.interval,
            signal: options.signal,
            counters,
            event_sampling,
        })
    }
}

/// Whether the JVM was told to start its own CPU time sampler, which refuses to share SIGPROF (JEP 509). A sampler that
/// is already running keeps getting its signals.
fn displaces_jdk_sampler(vm: &Vm, options: &Options) -> bool {
    let names_sampler = |text: &[u8]| String::from_utf8_lossy(text).contains("CPUTimeSample");
    let in_variable =
        |name| std::env::var_os(name).is_some_and(|value| names_sampler(value.as_encoded_bytes()));
    options.signal == libc::SIGPROF
        && vm.jvmti.release().has_cpu_time_sampler()
        && !vm.jvmti.is_live()
        && (["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"].into_iter().any(in_variable)
            || std::fs::read("/proc/self/cmdline").is_ok_and(|line| names_sampler(&line)))
}

/// The warning for threads that are not sampled as planned.
pub fn explain(arm_error: ArmError, options: &Options) -> String {
    const LOCKED_MEMORY_FIX: &str = "raise ulimit -l or kernel.perf_event_mlock_kb by 8 KiB for each thread";
    let needs_counter = matches!(options.events.execution, Some(Event::Perf(_)));
    match arm_error {
        ArmError::TimerFallback(Denial::Kernel(Errno(libc::EPERM | libc::ENOMEM))) => {
            format!(
                "locked memory ran out, so further threads are sampled with CPU timers: {TIMER_LIMITS}; {LOCKED_MEMORY_FIX}"
            )
        }
        ArmError::TimerFallback(Denial::Kernel(errno)) => {
            format!(
                "some threads are sampled with CPU timers, because perf_events failed ({}): {TIMER_LIMITS}",
                os_error(errno)
            )
        }
        ArmError::TimerFallback(denial) => {
            let (cause, fix) = explain_denial(denial);
            format!("some threads are sampled with CPU timers, because {cause}: {TIMER_LIMITS}; {fix}")
        }
        ArmError::NotSampled(Denial::Kernel(errno)) => {
            let (lack, fix) =
                if needs_counter { ("counter", LOCKED_MEMORY_FIX) } else { ("timer", "raise ulimit -i") };
            format!("some threads are not sampled, because their {lack} could not be created ({}); {fix}", os_error(errno))
        }
        ArmError::NotSampled(denial) => {
            let (cause, fix) = explain_denial(denial);
            format!("some threads are not sampled, because {cause}; {fix}")
        }
        ArmError::Feedback => {
            "some threads are no longer sampled, because taking a sample causes this event; raise interval=".into()
        }
        ArmError::Throttled => {
            "the kernel throttled counters that overflowed too often, and an estimate of the missed \
             samples counts as dropped; raise interval= or kernel.perf_event_max_sample_rate"
                .into()
        }
        ArmError::Multiplexed => {
            "the hardware counter is shared with other users of perf_events, and an estimate of \
             the missed samples counts as dropped; stop other profilers"
                .into()
        }
        ArmError::SignalBlocked => format!(
            "some events were not counted, because signal {} could not be delivered for a while; use a signal below 32",
            options.signal
        ),
        ArmError::UnknownLibc => {
            "samples have no Java frames, because jvmprof does not recognise this C library's thread-specific data; run the JVM on glibc"
                .into()
        }
    }
}
