//! Named events, the profile that they add up to, and the outputs made from both.

#![forbid(unsafe_code)]

mod aggregate;
mod event;
pub mod footprint;
pub mod idle;
pub mod import;
pub mod jit;
mod labels;
mod recording;
mod sample;
mod spelling;
mod tree;
pub mod views;

pub use aggregate::{Account, Amount, Detail, Lines, Origin, Pauses, Profile};
pub use event::*;
pub use labels::{Labels, LabelsId};
pub use recording::{Description, JdkClock, Recording};
pub use sample::*;
pub use spelling::printable;
