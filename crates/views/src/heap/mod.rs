//! Formats the figures of a heap dump as text and JSON, and its dominator tree as a profile.

mod json;
mod paths;
pub(crate) mod phrases;
pub(crate) mod profile;
mod text;

pub use json::json;
pub(crate) use paths::Names;
pub use text::text;
