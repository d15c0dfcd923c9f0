//! Finds virtual threads, and reads the stacks of those that have no carrier.

mod containers;
mod frozen;
mod hash_set;

pub use containers::Containers;
pub use frozen::{FrozenStacks, NO_CARRIER, WalkedFrames};
