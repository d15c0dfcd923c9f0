//! The summary as text, and the sentences that it shares with the HTML report.

mod locks;
mod markers;
mod phrases;
mod text;

pub use locks::describe_blocked;
pub(crate) use locks::{has_stuck_thread, holder};
pub(crate) use markers::safepoint_sentence;
pub(crate) use phrases::{APPROXIMATE_LINES, PARTS, description, pauses, quality, title};
pub use text::SummaryText;
