//! Formats the listings of `jvmprof annotate`.

mod listing;
pub(crate) mod phrases;
mod text;

pub use text::CodeText;
