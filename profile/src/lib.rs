//! Named events, the profile that they add up to, and the outputs made from both.

#![forbid(unsafe_code)]

mod aggregate;
mod event;
pub mod footprint;
mod recording;
mod sample;
mod spelling;
mod views;

pub use aggregate::{Account, Amount, Detail, Profile};
pub use event::*;
pub use recording::{Description, Recording};
pub use sample::*;
pub use spelling::printable;
pub use views::{write_collapsed, write_text};
