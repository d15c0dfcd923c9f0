//! A perf event as parsed from its name.

use std::ffi::CString;

use anyhow::{Context, Result};
use jvmprof_sampler::trigger::PerfEventSpec;
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

#[derive(Debug, PartialEq)]
pub struct ParsedEvent {
    pub event: PerfEventSpec,
    pub period: u64,
    pub argument: Option<u8>,
    /// The function or file of a kprobe or uprobe, to which the event's `config1` points.
    pub probe_target: Option<CString>,
}

impl ParsedEvent {
    pub fn new(kind: u32, config: u64, period: u64) -> Self {
        Self {
            event: PerfEventSpec { kind, config: [config, 0, 0], breakpoint_access: 0 },
            period,
            argument: None,
            probe_target: None,
        }
    }

    /// A signal wakes a sleeping thread, which then switches out once more, so only every second switch can be a sample.
    pub fn tracepoint(name: &str, id: u64) -> Self {
        Self::new(PERF_TYPE_TRACEPOINT, id, if is_context_switch(name) { 2 } else { 1 })
    }
}

pub fn is_context_switch(name: &str) -> bool {
    name.eq_ignore_ascii_case("context-switches") || name == "sched:sched_switch"
}

/// Parses a decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Result<u64> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .with_context(|| format!("'{text}' is not a number"))
}
