//! Finds HotSpot's `SafeFetchN`, a load whose faults HotSpot's own signal handler recovers from.
//!
//! HotSpot does not export the function. But its handler compares the faulting address with it, so the handler's code
//! refers to it, either directly or through a variable.

use crate::memory::Memory;

/// How much of `JVM_handle_linux_signal` is searched, and of each function that it calls, in bytes.
const HANDLER_SCAN_BYTES: u64 = 1024;
const CALLEE_SCAN_BYTES: u64 = 128;
/// A longer displacement leads out of `libjvm.so`, so its bytes only look like an instruction.
const MAX_DISTANCE: u32 = 32 << 20;

/// `mov rax, [rdi]; ret; mov rax, rsi; ret`
const ASSEMBLED: [u8; 8] = [0x48, 0x8b, 0x07, 0xc3, 0x48, 0x89, 0xf0, 0xc3];
/// `mov rsi, [rdi]; mov rax, rsi; ret`
const GENERATED: [u8; 7] = [0x48, 0x8b, 0x37, 0x48, 0x8b, 0xc6, 0xc3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SafeFetch {
    pub address: u64,
    /// Older JVMs generate the function at run time, and recognise its faults only on Java threads (JDK-8074552).
    pub works_on_any_thread: bool,
}

impl SafeFetch {
    /// `handler` is the address of `JVM_handle_linux_signal`.
    pub fn find(memory: &impl Memory, handler: u64) -> Option<Self> {
        let calls = (handler..handler + HANDLER_SCAN_BYTES).filter(|&at| memory.u8(at) == Some(0xe8));
        let callees = calls
            .filter_map(|at| relative(memory, at + 1))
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

/// The target of the 32-bit displacement at `at`, which ends its instruction.
fn relative(memory: &impl Memory, at: u64) -> Option<u64> {
    memory
        .i32(at)
        .filter(|distance| distance.unsigned_abs() < MAX_DISTANCE)
        .map(|distance| at + 4 + distance as u64)
}

/// The operand of the `lea`, `mov` or `cmp` at `at`, if it is relative to the instruction pointer.
fn reference(memory: &impl Memory, at: u64) -> Option<u64> {
    let [0x48 | 0x4c, 0x8d | 0x8b | 0x39 | 0x3b, operands, ..] = memory.bytes(at, 3)?.to_le_bytes() else {
        return None;
    };
    (operands & 0xc7 == 0x05).then(|| relative(memory, at + 3))?
}
