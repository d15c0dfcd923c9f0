//! The aggregated profile.
//!
//! [`Profile`] is a sink that adds samples up by stack, in one [`Account`] for each metric.

#![forbid(unsafe_code)]

mod aggregate;
pub mod tree;

pub use aggregate::{Account, Amount, Detail, Lines, Pauses, Profile, Trace};
