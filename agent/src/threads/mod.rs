//! Finds every thread, arms its trigger, and keeps its name.
//!
//! Hooks report threads to the run's [`ThreadTracker`] as they start and end. A [`Scanner`] finds the others: threads
//! older than the run, and those from code that we could not hook.

mod registry;
mod scanner;
mod slots;
mod tracker;

pub use scanner::Scanner;
pub use slots::Slots;
pub use tracker::{TASK_DIRECTORY, ThreadTracker};
