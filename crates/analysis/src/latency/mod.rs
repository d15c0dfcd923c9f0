//! Explains slow calls: the time that they spend on each cause, beyond what typical calls do.
//!
//! `evidence` finds the samples, waits, pauses and stalls of a call, and `breakdown` and `stalls` turn them into parts of its time.
//! `totals` adds the parts of many calls up, and fits them into those calls' durations. `causes` compares slow calls
//! with typical ones, and `operation` assembles the figures.

mod breakdown;
mod call_detail;
mod causes;
mod evidence;
mod figures;
mod intervals;
mod operation;
mod part;
mod stalls;
mod totals;
mod waits;

pub use figures::*;
pub(crate) use operation::percentiles;
