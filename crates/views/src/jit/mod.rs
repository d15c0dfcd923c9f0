//! The JIT findings as text and as JSON.

mod history;
mod json;
pub(crate) mod phrases;
mod screen;

pub use history::write_histories;
pub use json::write_json;
pub use screen::write_findings;
