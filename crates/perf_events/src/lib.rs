//! Turns the name of a perf event into the kernel's attributes.
//!
//! [`parse`] gives a [`ParsedEvent`] for the kernel's [`generic_events`], and for those that [`sysfs`] and tracefs
//! describe. The agent uses it, and so does a launcher that opens counters for the agent. Breakpoints need the JVM's
//! own addresses, so the agent parses those itself.

#![forbid(unsafe_code)]

pub mod generic_events;
mod parsed_event;
pub mod sysfs;

use std::path::Path;

use anyhow::{Context, Result};
use perf_event_open_sys::bindings::{PERF_TYPE_RAW, PERF_TYPE_TRACEPOINT};

pub use parsed_event::{ParsedEvent, is_context_switch, number};

/// Returns `None` for a name that can only be a breakpoint's. `sys` is where sysfs is mounted.
pub fn parse(name: &str, sys: &Path) -> Result<Option<ParsedEvent>> {
    let raw = name.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
    if let Some(spec) =
        generic_events::find(name).or(raw.map(|config| ParsedEvent::new(PERF_TYPE_RAW, config, 1000)))
    {
        return Ok(Some(spec));
    }
    Ok(Some(match name.split_once(':') {
        Some(("mem", _)) => return Ok(None),
        Some(("trace", id)) => {
            ParsedEvent::new(PERF_TYPE_TRACEPOINT, id.parse().context("expected trace:NUMBER")?, 1)
        }
        Some((kind @ ("kprobe" | "kretprobe" | "uprobe" | "uretprobe"), target)) => {
            sysfs::probe(kind, target, sys)?
        }
        _ if name.ends_with('/') => sysfs::descriptor(name, sys)?,
        Some((group, event)) if !event.starts_with(':') => sysfs::tracepoint(group, event, sys)?,
        _ => return Ok(None),
    }))
}
