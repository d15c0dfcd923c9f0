//! Finds virtual threads, and reads the stacks of those that have no carrier.

mod containers;
mod hash_set;
mod stack_chunks;

pub use containers::Containers;
pub use stack_chunks::{NO_CARRIER, StackChunkReader, WalkedStack};
