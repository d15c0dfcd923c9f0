//! Parses the name of a perf event other than CPU time, and checks that the event opens.

mod breakpoints;
#[cfg(test)]
mod tests;

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use jvmprof_options::Options;
use jvmprof_perf_events::{ParsedEvent, generic_events, is_context_switch};
use jvmprof_sampler::trigger::{self, CounterScope, Denial, EventSampling};
use jvmprof_sampler::{Errno, arch, handler};
use perf_event_open_sys::bindings::{
    PERF_TYPE_BREAKPOINT, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_MAX, PERF_TYPE_RAW,
    PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT,
};

use super::denial::explain_denial;
use crate::process::{self, os_error};

/// Periods of at least this many events are randomised, so that samples cannot align with a loop.
const MIN_RANDOMISED_PERIOD: u64 = 1000;
/// The period must be at least this multiple of the number of events that taking a sample causes.
const MIN_PERIOD_PER_SELF_EVENT: u64 = 4;

/// `sys` is where sysfs is mounted.
fn parse(name: &str, sys: &Path) -> Result<ParsedEvent> {
    match (jvmprof_perf_events::parse(name, sys)?, name.strip_prefix("mem:")) {
        (Some(spec), _) => Ok(spec),
        (None, Some(target)) => breakpoints::parse(target, false),
        (None, None) => breakpoints::parse(name, true).map_err(|error| {
            anyhow!("no event has this name, and {error}; {}", generic_events::suggestion(name))
        }),
    }
}

/// Like [`parse`], but gives an event that this processor can sample.
fn resolve(name: &str, sys: &Path) -> Result<ParsedEvent> {
    let spec = parse(name, sys)?;
    let needs_uprobe = spec.event.kind == PERF_TYPE_BREAKPOINT && !arch::BREAKPOINTS_CAN_SIGNAL;
    if needs_uprobe { breakpoints::as_uprobe(&spec, sys) } else { Ok(spec) }
}

/// Returns the widest scope in which the event opens.
fn scope(spec: &ParsedEvent, user_only: bool, needs_kernel: bool) -> Result<CounterScope> {
    let try_in = |scope| trigger::try_open(spec.event, scope).map(|()| scope);
    ensure!(!(user_only && needs_kernel), "this event happens only in the kernel; leave out alluser");
    let outcome =
        match if user_only { try_in(CounterScope::User) } else { try_in(CounterScope::UserAndKernel) } {
            Err(Denial::Kernel(Errno(libc::EACCES | libc::EPERM))) if !needs_kernel => {
                try_in(CounterScope::User)
            }
            outcome => outcome,
        };
    outcome.map_err(|denial| explain(spec, denial))
}

fn explain(spec: &ParsedEvent, denial: Denial) -> anyhow::Error {
    let (cause, fix) = explain_denial(denial);
    let Denial::Kernel(Errno(errno)) = denial else { return anyhow!("{cause}; {fix}") };
    match (errno, spec.event.kind) {
        (libc::EACCES | libc::EPERM, ..PERF_TYPE_MAX) => anyhow!("{cause}; {fix}"),
        (libc::EACCES | libc::EPERM, _) => anyhow!("{cause}; the JVM needs CAP_SYS_ADMIN for this event"),
        (libc::ENOENT | libc::EOPNOTSUPP, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW) => {
            anyhow!("the processor has no such counter, or a virtual machine hides it; use event=cpu")
        }
        _ => anyhow!("the kernel rejects this event: {cause}; jvmprof list shows the events that work"),
    }
}

fn needs_kernel(name: &str, spec: &ParsedEvent) -> bool {
    generic_events::is_scheduler_event(name)
        || spec.event.kind == PERF_TYPE_TRACEPOINT
        || name.starts_with("kprobe:")
        || name.starts_with("kretprobe:")
}

/// Checks that the event opens. The string, if any, must be kept for as long as threads are armed with the event.
pub fn open(name: &str, options: &Options) -> Result<(CounterScope, EventSampling, Option<CString>)> {
    let open = || {
        let known = options.tracepoint_id.map(|id| Ok(ParsedEvent::tracepoint(name, id)));
        let spec = known.unwrap_or_else(|| resolve(name, Path::new("/sys")))?;
        let scope = scope(&spec, options.user_only, needs_kernel(name, &spec))?;
        let period = options.events.period.unwrap_or(spec.period);
        handler::install(process::sigaction(), options.signal).map_err(os_error)?;
        let self_events = trigger::events_per_signal(spec.event, scope, options.signal)
            .map_err(|denial| explain(&spec, denial))?;
        // A signal wakes a sleeping thread, which then switches out once more.
        let min_period =
            (self_events * MIN_PERIOD_PER_SELF_EVENT).max(if is_context_switch(name) { 2 } else { 1 });
        ensure!(period >= min_period, "taking a sample causes this event; use interval={min_period} or more");
        // The kernel takes milliseconds to remove a probe or a tracepoint.
        let is_randomized = period >= MIN_RANDOMISED_PERIOD
            && [PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW]
                .contains(&spec.event.kind);
        Ok((
            scope,
            EventSampling { event: spec.event, period, is_randomized, argument: spec.argument },
            spec.probe_target,
        ))
    };
    open().with_context(|| format!("cannot sample {name}"))
}

/// Returns the named events that open on this machine, and the syntax of each other kind of event that does.
pub fn available() -> Vec<String> {
    let (sys, own_code) = (Path::new("/sys"), available as *const () as u64);
    let opens = |name: &str| {
        resolve(name, sys).is_ok_and(|spec| scope(&spec, false, needs_kernel(name, &spec)).is_ok())
    };
    let examples = [
        ("rNNN", "r3c".into()),
        ("pmu/event-descriptor/", "cpu/event=0x3c/".into()),
        ("mem:breakpoint", format!("mem:{own_code:#x}:x")),
        ("trace:tracepoint", "sched:sched_process_fork".into()),
        ("kprobe:func", "kprobe:do_exit".into()),
        ("uprobe:path", "uprobe:/proc/self/exe+0x40".into()),
    ];
    let forms =
        examples.into_iter().filter(|(_, example): &(_, String)| opens(example)).map(|(form, _)| form.into());
    generic_events::all().map(|(name, _)| name).filter(|name| opens(name)).chain(forms).collect()
}
