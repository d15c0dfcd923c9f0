//! Everything that is specific to x86-64.

pub(crate) mod calls;
pub(crate) mod code;
mod detour;
pub mod frames;
mod registers;
pub(crate) mod safe_fetch;
mod sizes;

pub(crate) use calls::{guarded_load, recover_load, signal_entry, syscall, syscall_in_child, thread_pointer};
pub(crate) use detour::redirect_from_breakpoint;
pub use detour::{BREAKPOINT, EMULATED_INSTRUCTION, IMPORT_RELOCATIONS, Jump, call_past_breakpoint};
pub use registers::Registers;
pub(crate) use registers::{Register, SavedRegisters, argument};
pub use sizes::{PAGE, WORD};

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("jvmprof supports only Linux on x86-64");
