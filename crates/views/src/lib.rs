//! Formats the figures of `jvmprof-analysis` as text, collapsed stacks, HTML, pprof, OTLP and JSON.
//!
//! [`write_file`] writes a profile in one of the output formats, under the options of a [`View`]. [`SummaryText`],
//! [`DiffText`], [`LatencyText`] and [`CodeText`] display a summary, a comparison, the causes of slow calls and annotated
//! code, and [`jit`], [`gc`] and [`heap`] format the findings of those names. [`write_comparison`], [`write_jit_report`],
//! [`write_latency_report`], [`write_code_report`] and [`write_heap_report`] write the special kinds of HTML report.
//! This crate computes no figures, so the text and the page cannot disagree.

#![forbid(unsafe_code)]

mod code;
mod collapsed;
mod diff;
mod file;
pub mod gc;
pub mod heap;
pub mod jit;
mod latency;
mod names;
pub mod otlp;
mod pprof;
mod proto_tables;
mod report;
mod summary;
mod table;
mod text;
mod units;

pub use code::CodeText;
pub use collapsed::write_collapsed_pair;
pub use diff::DiffText;
pub use file::{write_file, write_heap_tree};
pub use jvmprof_analysis::View;
pub use latency::{HOW_TO_RECORD_OPERATIONS, LatencyText};
pub use names::{describe_application, without_package};
pub use report::{
    write_code_report, write_comparison, write_heap_report, write_jit_report, write_latency_report,
};
pub use summary::{SummaryText, describe_blocked};
pub use table::table;
pub use units::{amount, bytes, percent, time};
