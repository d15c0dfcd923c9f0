//! The sampling interval, for JDK 8's allocator hooks.

use std::sync::atomic::AtomicU64;

/// The interval in bytes, or 0 while the hooks are idle. This is a static because the hooks are reached through a
/// breakpoint in the JVM's allocator, with only the JVM's arguments.
pub(super) static INTERVAL: AtomicU64 = AtomicU64::new(0);
