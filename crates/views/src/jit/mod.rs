//! The JIT findings as text and as JSON.

mod history;
mod json;
mod overview;
pub(crate) mod phrases;

pub use history::write_histories;
pub use json::write_json;
pub use overview::write_findings;
