//! Finds HotSpot's `SafeFetchN`, a load whose faults HotSpot's own signal handler recovers from.
//!
//! HotSpot does not export the function. But its handler compares the faulting address with it, so the handler's code
//! refers to it, either directly or through a variable.

use core::cell::Cell;

pub(crate) use super::processor::safe_fetch::callable;
use super::processor::safe_fetch::{ASSEMBLED, GENERATED, call_target, reference};
use crate::memory::Memory;

/// How much of `JVM_handle_linux_signal` is searched, and of each function that it calls, in bytes.
const HANDLER_SCAN_BYTES: u64 = 1024;
const CALLEE_SCAN_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SafeFetch {
    pub address: u64,
    /// Older JVMs generate the function at run time, and recognise its faults only on Java threads (JDK-8074552).
    pub works_on_any_thread: bool,
}

/// Remembers the word that was read last. The search goes byte by byte, and each read costs a system call.
struct LastWord<'a, M> {
    memory: &'a M,
    last: Cell<Option<(u64, Option<u64>)>>,
}

impl<M: Memory> Memory for LastWord<'_, M> {
    fn aligned(&self, address: u64) -> Option<u64> {
        let known = self.last.get().filter(|&(last, _)| last == address);
        let word = known.map_or_else(|| self.memory.aligned(address), |(_, word)| word);
        self.last.set(Some((address, word)));
        word
    }
}

impl SafeFetch {
    /// `handler` is the address of `JVM_handle_linux_signal`.
    pub fn find(memory: &impl Memory, handler: u64) -> Option<Self> {
        let memory = &LastWord { memory, last: Cell::new(None) };
        let callees = (handler..handler + HANDLER_SCAN_BYTES)
            .filter_map(|at| call_target(memory, at))
            .flat_map(|start| start..start + CALLEE_SCAN_BYTES);
        let mut references =
            (handler..handler + HANDLER_SCAN_BYTES).chain(callees).filter_map(|at| reference(memory, at));
        references
            .find_map(|target| Self::at(memory, target).or_else(|| Self::at(memory, memory.pointer(target)?)))
    }

    fn at(memory: &impl Memory, address: u64) -> Option<Self> {
        let works_on_any_thread = memory.matches(address, &ASSEMBLED);
        (works_on_any_thread || memory.matches(address, &GENERATED))
            .then_some(Self { address, works_on_any_thread })
    }
}
