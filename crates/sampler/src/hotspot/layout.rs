//! All the offsets and addresses that a walk of Java frames needs.

use core::ops::Range;

use super::{code, heap, method, thread};
use crate::arch::frames::MethodEntry;

/// The layout of the JVM's structures that the VMStructs walker reads. The agent fills it from the JVM's exported
/// tables.
#[derive(Clone)]
pub struct Layout {
    pub code: code::CodeCacheLayout,
    pub methods: method::MethodLayout,
    pub threads: thread::ThreadLayout,
    pub interpreter: Range<u64>,
    pub method_entries: [MethodEntry; 64],
    /// The return address in the call stub, through which native code calls Java.
    pub call_stub_return: u64,
    /// The heap's layout is known only once the JVM has started.
    pub heap: Option<heap::HeapLayout>,
    pub continuations: Option<heap::ContinuationLayout>,
}
