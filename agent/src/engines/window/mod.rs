//! Restricts sampling to the windows between two native functions, such as the waits for a safepoint.

mod breakpoints;
mod safepoint_counters;

use std::sync::Arc;

use anyhow::Result;
use jvmprof_options::Options;

use crate::context::Engine;

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let window = &options.window;
    if !window.is_set() {
        return Ok(None);
    }
    Ok(Some(match breakpoints::Breakpoints::find(window) {
        Ok(breakpoints) => Arc::new(breakpoints),
        // A stripped libjvm has neither function's symbol.
        Err(_) if window.is_time_to_safepoint() => {
            Arc::new(safepoint_counters::SafepointCounters::new(options)?)
        }
        Err(error) => return Err(error),
    }))
}
