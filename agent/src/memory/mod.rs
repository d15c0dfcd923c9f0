//! The agent's memory allocator, which works in address space of its own and never fails.
//!
//! Rust aborts the process when an allocation fails, which would kill the application. So each run reserves its address
//! space when it starts. If memory runs out all the same, the run is stopped, and the threads that must go on take
//! their last few blocks from an emergency reserve. A writer thread instead waits for memory, like one that waits for a
//! stalled disk; whoever waits for that thread has a deadline.

mod address_space;
mod allocator;
mod role;

use anyhow::{Result, ensure};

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
    ALLOCATOR.reserve(address_space::limit().map_or(wanted, |limit| wanted.min(limit / 32)));
    ALLOCATOR.take_shortage();
}

/// Fails if a run would leave the application too little address space.
pub fn ensure_headroom() -> Result<()> {
    ensure!(
        address_space::leaves_headroom(0),
        "profiling would leave the JVM less than {} MiB of address space; raise ulimit -v",
        address_space::HEADROOM >> 20
    );
    Ok(())
}
