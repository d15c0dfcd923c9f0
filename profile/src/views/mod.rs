//! A profile as text.

mod collapsed;
mod shaped;
mod text;

pub use collapsed::write_collapsed;
pub use text::write_text;
