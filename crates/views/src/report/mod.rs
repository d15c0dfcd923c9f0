//! The HTML report. `report/src/data.ts` describes what the page expects.

mod calls;
mod document;
mod jit;
mod page;
mod sources;

pub(crate) use document::write;
pub use document::{write_comparison, write_jit_report};
