//! The agent's memory allocator, which works in address space of its own and never fails.
//!
//! Rust aborts the process when an allocation fails, which would kill the application. So each run reserves its address
//! space when it starts. If memory runs out all the same, the run is stopped, and the threads that must go on take
//! their last few blocks from an emergency reserve. A writer thread instead waits for memory, like one that waits for a
//! stalled disk; whoever waits for that thread has a deadline.

mod address_space;
mod allocator;
mod role;

use nix::sys::resource::{Resource, getrlimit};

pub use allocator::Allocator;
pub use role::Role;

// Rust requires the global allocator to be a static.
#[cfg_attr(not(test), global_allocator)]
pub static ALLOCATOR: Allocator = Allocator::new();

/// Reserves the address space that a run with this `memlimit` is likely to need. Beside the limited data, it has
/// symbols, and a copy of the profile while a report is rendered.
pub fn reserve_for_run(memory_limit: usize) {
    let wanted = memory_limit.saturating_mul(2).saturating_add(32 << 20);
    // Under a limit, address space is the application's resource too, so only a small share is taken ahead of need.
    let limit = getrlimit(Resource::RLIMIT_AS).map_or(u64::MAX, |(soft, _)| soft);
    ALLOCATOR.reserve(wanted.min((limit / 32) as usize));
    ALLOCATOR.take_shortage();
}
