//! The HTML report. `report/src/data.ts` describes what the page expects.

mod calls;
mod code;
mod document;
mod heap;
mod jit;
mod latency;
mod page;
mod sources;

pub(crate) use document::write;
pub use document::{
    write_code_report, write_comparison, write_heap_report, write_jit_report, write_latency_report,
};
