//! The summary as text, and the sentences that it shares with the HTML report.

mod phrases;
mod text;

pub(crate) use phrases::{APPROXIMATE_LINES, PARTS, description, pauses, quality, title};
pub use phrases::{describe_application, without_package};
pub use text::SummaryText;
