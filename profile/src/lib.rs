//! Named events, the profile that they add up to, and the outputs made from both.

#![forbid(unsafe_code)]

mod aggregate;
mod event;
pub mod footprint;
mod recording;
mod spelling;
mod views;

pub use aggregate::{Amount, Detail, Profile};
pub use event::*;
pub use recording::Recording;
pub use spelling::printable;
pub use views::{write_collapsed, write_text};
