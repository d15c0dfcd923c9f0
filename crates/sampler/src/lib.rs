//! Takes samples: everything in jvmprof that runs inside a signal handler.
//!
//! The agent creates a [`Session`](session::Session) for each run and gives each thread a [`ThreadSlot`](threads::ThreadSlot),
//! whose [`Trigger`](trigger::Trigger) is a perf_event counter or a CPU timer. When the trigger fires, [`handler`]
//! locks one of the session's shards and [walks](walk) the interrupted stack. The walker unwinds native frames with the
//! DWARF tables ([`unwind`]) and Java frames with HotSpot's structures ([`hotspot`]), and reads both through
//! [`GuardedMemory`](memory::GuardedMemory), so that a bad address does no harm. The handler writes the raw frames as a
//! [`Record`](record::Record) into the shard's [`Ring`](ring::Ring), which the collector thread drains. The same walker
//! and rings serve [`sync_sample`], for samples that a thread takes in a JVM callback, and
//! [`RemoteWalker`](remote_walker::RemoteWalker), for threads that are not running.
//!
//! Code reached from [`handler::on_signal`], [`fault::on_fault`] or [`trap::on_trap`] must not allocate, lock, wait,
//! touch a thread-local or panic. `tests/gate.rs` enforces that at link time.
//!
//! Walkers compute addresses from untrusted values, so arithmetic wraps in this crate in every build profile.

#![cfg_attr(not(test), no_std)]

pub mod arch;
pub mod clock;
mod disposition;
pub mod fault;
mod guarded_call;
pub mod handler;
mod handover;
pub mod hotspot;
pub mod jvm;
pub mod labels;
pub mod last_sample;
pub mod memory;
mod origin;
mod pages;
pub mod payload;
mod procfs;
pub mod record;
pub mod remote_walker;
pub mod ring;
pub mod scope;
pub mod session;
pub mod signal;
mod sync;
pub mod sync_sample;
mod syscall;
mod thread_specific;
pub mod threads;
mod tid;
pub mod trap;
pub mod trigger;
pub mod try_lock;
pub mod unwind;
pub mod walk;
pub mod window;

pub use syscall::Errno;
