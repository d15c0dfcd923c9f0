//! Puts probes into the methods of classes as they load or are retransformed, and takes them out again.

mod class;
mod rules;
mod sites;

pub use class::{bind_quietly, on_class_prepare};
pub use rules::{Probes, Rule};
pub use sites::{Callbacks, Purpose};
