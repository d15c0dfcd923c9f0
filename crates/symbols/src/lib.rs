//! Names the addresses of native and kernel frames.
//!
//! [`Symbols`] follows the dynamic loader, and finds the [`Library`] that held an address at the time of a sample,
//! even if it has been unloaded since. A library is known by its [`Identity`], and reads its ELF symbols on first use.
//! [`KernelSymbols`] holds the names from `/proc/kallsyms`. [`loaded`] gives access to the libraries in memory.

mod debug_frame;
mod demangle;
mod elf_file;
mod identity;
mod kallsyms_dictionary;
mod kept_files;
mod kernel;
mod library;
pub mod loaded;
mod symbolizer;
mod table;

pub use identity::Identity;
pub use kept_files::{keep_files, keep_own_file};
pub use kernel::KernelSymbols;
pub use library::{Library, find_function};
pub use symbolizer::{LibraryUnload, Symbols};
