//! The summary as text, and the sentences that it shares with the HTML report.

mod markers;
mod phrases;
mod text;

pub(crate) use markers::safepoint_sentence;
pub(crate) use phrases::{APPROXIMATE_LINES, PARTS, description, pauses, quality, title};
pub use phrases::{describe_application, without_package};
pub use text::SummaryText;
