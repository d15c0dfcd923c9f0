//! Puts probes into the methods of classes as they load or are retransformed, and takes them out again.

mod call_clock;
mod probe_class;
mod rules;
mod sites;

pub use call_clock::calibrate;
pub use probe_class::{bound_function, on_class_prepare, rebind_native};
pub use rules::{Probes, Rule};
pub use sites::{Callbacks, ProbeAction};
