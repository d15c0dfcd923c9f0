//! The summary as text, and the sentences that it shares with the HTML report.

mod phrases;
mod text;

pub use phrases::{describe_application, without_package};
pub(crate) use phrases::{description, headline, pauses, quality, title};
pub use text::SummaryText;
