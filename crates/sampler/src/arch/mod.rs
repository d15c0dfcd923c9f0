//! Everything that is specific to a processor. `x86_64` and `aarch64` offer the same items.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod common;
pub(crate) mod safe_fetch;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as processor;
pub(crate) use common::{Call, CompiledFrame, EntryFrame};
pub use common::{Jump, Registers, WORD};
pub(crate) use processor::calls::{
    call_resumably, guarded_load, prefetch, recover_load, resume_at, signal_entry, syscall, syscall_in_child,
    thread_pointer,
};
pub use processor::code::for_each_branch;
pub(crate) use processor::detour::redirect_from_breakpoint;
pub use processor::detour::{
    BREAKPOINT, DisplacedInstruction, IMPORT_RELOCATIONS, Instruction, write_instruction,
};
pub(crate) use processor::registers::{Register, SavedRegisters, argument, strip_signature};
pub use processor::{BREAKPOINTS_CAN_SIGNAL, CYCLE_COUNTER_CLOCKSOURCE, cycle_counter, frames, page_size};
pub(crate) use processor::{HAS_LINK_REGISTER, code, uncolour};
#[cfg(target_arch = "x86_64")]
use x86_64 as processor;

#[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux")))]
compile_error!("jvmprof profiles only on Linux, on x86-64 and aarch64");
