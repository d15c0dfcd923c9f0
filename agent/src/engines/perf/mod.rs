//! Parses the name of a perf event other than CPU time, and checks that the event opens.

mod breakpoints;
mod generic_events;
mod parsed_event;
mod sysfs;
#[cfg(test)]
mod tests;

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use jvmprof_options::Options;
use jvmprof_sampler::trigger::{self, CounterScope, Denial, EventSampling};
use jvmprof_sampler::{Errno, arch, handler};
use perf_event_open_sys::bindings::{
    PERF_TYPE_BREAKPOINT, PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_MAX, PERF_TYPE_RAW,
    PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT,
};

use super::denial::explain_denial;
use crate::vm::{Vm, os_error};
use parsed_event::ParsedEvent;

/// Periods of at least this many events are randomised, so that samples cannot align with a loop.
const MIN_RANDOMISED_PERIOD: u64 = 1000;
/// The period must be at least this multiple of the number of events that taking a sample causes.
const MIN_PERIOD_PER_SELF_EVENT: u64 = 4;

impl ParsedEvent {
    /// `sys` is where sysfs is mounted.
    fn parse(name: &str, sys: &Path) -> Result<Self> {
        let raw = name.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
        if let Some(spec) =
            generic_events::find(name).or(raw.map(|config| Self::new(PERF_TYPE_RAW, config, 1000)))
        {
            return Ok(spec);
        }
        match name.split_once(':') {
            Some(("mem", target)) => breakpoints::parse(target, false),
            Some(("trace", id)) => {
                Ok(Self::new(PERF_TYPE_TRACEPOINT, id.parse().context("expected trace:NUMBER")?, 1))
            }
            Some((kind @ ("kprobe" | "kretprobe" | "uprobe" | "uretprobe"), target)) => {
                sysfs::probe(kind, target, sys)
            }
            _ if name.ends_with('/') => sysfs::descriptor(name, sys),
            Some((group, event)) if !event.starts_with(':') => sysfs::tracepoint(group, event, sys),
            _ => breakpoints::parse(name, true).map_err(|error| {
                anyhow!("no event has this name, and {error}; {}", generic_events::suggestion(name))
            }),
        }
    }

    /// Like [`Self::parse`], but gives an event that this processor can sample.
    fn resolve(name: &str, sys: &Path) -> Result<Self> {
        let spec = Self::parse(name, sys)?;
        let needs_uprobe = spec.event.kind == PERF_TYPE_BREAKPOINT && !arch::BREAKPOINTS_CAN_SIGNAL;
        if needs_uprobe { breakpoints::as_uprobe(&spec, sys) } else { Ok(spec) }
    }

    /// Returns the widest scope in which the event opens.
    fn scope(&self, user_only: bool, needs_kernel: bool) -> Result<CounterScope> {
        let try_in = |scope| trigger::try_open(self.event, scope).map(|()| scope);
        ensure!(!(user_only && needs_kernel), "this event happens only in the kernel; leave out alluser");
        let outcome =
            match if user_only { try_in(CounterScope::User) } else { try_in(CounterScope::UserAndKernel) } {
                Err(Denial::Kernel(Errno(libc::EACCES | libc::EPERM))) if !needs_kernel => {
                    try_in(CounterScope::User)
                }
                outcome => outcome,
            };
        outcome.map_err(|denial| self.explain(denial))
    }

    fn explain(&self, denial: Denial) -> anyhow::Error {
        let (cause, fix) = explain_denial(denial);
        let Denial::Kernel(Errno(errno)) = denial else { return anyhow!("{cause}; {fix}") };
        match (errno, self.event.kind) {
            (libc::EACCES | libc::EPERM, ..PERF_TYPE_MAX) => anyhow!("{cause}; {fix}"),
            (libc::EACCES | libc::EPERM, _) => anyhow!("{cause}; the JVM needs CAP_SYS_ADMIN for this event"),
            (libc::ENOENT | libc::EOPNOTSUPP, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW) => {
                anyhow!("the processor has no such counter, or a virtual machine hides it; use event=cpu")
            }
            _ => anyhow!("the kernel rejects this event: {cause}; jvmprof list shows the events that work"),
        }
    }
}

fn needs_kernel(name: &str, spec: &ParsedEvent) -> bool {
    generic_events::is_scheduler_event(name)
        || spec.event.kind == PERF_TYPE_TRACEPOINT
        || name.starts_with("kprobe:")
        || name.starts_with("kretprobe:")
}

/// Checks that the event opens. The string, if any, must be kept for as long as threads are armed with the event.
pub fn open(
    vm: &Vm,
    name: &str,
    options: &Options,
) -> Result<(CounterScope, EventSampling, Option<CString>)> {
    let open = || {
        let spec = ParsedEvent::resolve(name, Path::new("/sys"))?;
        let scope = spec.scope(options.user_only, needs_kernel(name, &spec))?;
        let period = options.events.period.unwrap_or(spec.period);
        handler::install(vm.sigaction, options.signal).map_err(os_error)?;
        let self_events = trigger::events_per_signal(spec.event, scope, options.signal)
            .map_err(|denial| spec.explain(denial))?;
        // A signal wakes a sleeping thread, which then switches out once more.
        let min_period = (self_events * MIN_PERIOD_PER_SELF_EVENT)
            .max(if generic_events::is_context_switch(name) { 2 } else { 1 });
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
        ParsedEvent::resolve(name, sys).is_ok_and(|spec| spec.scope(false, needs_kernel(name, &spec)).is_ok())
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
