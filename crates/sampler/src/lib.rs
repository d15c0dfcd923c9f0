//! Everything that runs inside a signal handler.
//!
//! Code reached from [`handler::on_signal`], [`fault::on_fault`] or [`trap::on_trap`] must not allocate, lock, wait, touch a
//! thread-local or panic. `tests/gate.rs` enforces that at link time.
//!
//! Walkers compute addresses from garbage, so arithmetic wraps here in every build profile.

#![cfg_attr(not(test), no_std)]

pub mod arch;
pub mod clock;
mod disposition;
pub mod fault;
pub mod handler;
pub mod hotspot;
pub mod jvm;
pub mod labels;
pub mod memory;
mod origin;
pub mod own_stack;
mod pages;
pub mod payload;
mod procfs;
pub mod record;
pub mod remote_walker;
pub mod ring;
pub mod session;
pub mod signal;
mod syscall;
mod thread_specific;
pub mod threads;
mod tid;
pub mod trap;
pub mod trigger;
pub mod try_lock;
pub mod unwind;
pub mod walk;

pub use syscall::Errno;
