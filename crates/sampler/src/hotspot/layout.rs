//! All the offsets and addresses that a walk of Java frames needs.

use core::ops::Range;

use super::{code, heap, method, thread};
use crate::arch::frames::MethodEntry;

/// Where this JVM keeps what our own walker reads. The agent fills it from the tables that the JVM exports.
#[derive(Clone)]
pub struct Layout {
    pub code: code::CodeCache,
    pub methods: method::Methods,
    pub threads: thread::Threads,
    pub interpreter: Range<u64>,
    pub method_entries: [MethodEntry; 64],
    /// Where the stub returns to through which native code calls Java.
    pub call_stub_return: u64,
    /// Known once the JVM has started.
    pub heap: Option<heap::Heap>,
    pub continuations: Option<heap::Continuations>,
}
