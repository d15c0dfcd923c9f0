//! Names for addresses in libraries and in the kernel.

mod demangle;
mod elf_file;
mod kernel;
pub mod loaded;
mod table;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use jvmprof_profile::{Method, MethodKind};

use loaded::{Generation, Image};
use table::SymbolTable;

/// The kernel's symbols, read on first use. That takes 40-50 ms, so another thread may get it done early.
#[derive(Clone)]
pub struct KernelSymbols(Arc<LazyLock<SymbolTable>>);

impl Default for KernelSymbols {
    fn default() -> Self {
        Self(Arc::new(LazyLock::new(kernel::read_symbols)))
    }
}

impl KernelSymbols {
    pub fn load(&self) {
        LazyLock::force(&self.0);
    }

    /// Whether this process is shown the kernel's addresses.
    pub fn are_visible() -> bool {
        kernel::addresses_are_visible()
    }
}

/// What tells a loaded library from another, and its file from one that has replaced it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub path: PathBuf,
    pub bias: u64,
    pub code: Range<u64>,
    /// A checksum and the length of its first bytes: headers and, as a rule, the build id.
    head: (u32, usize),
}

struct Library {
    identity: Identity,
    symbols: OnceCell<SymbolTable>,
}

impl Library {
    fn method(&self, address: u64) -> Method {
        let symbols = self.symbols.get_or_init(|| {
            let in_memory =
                || loaded::find_map(|image| (image.identity()? == self.identity).then(|| image.exports()));
            elf_file::read_symbols(&self.identity).or_else(in_memory).unwrap_or_default()
        });
        let file_name = self.identity.path.file_name().unwrap_or_default().to_string_lossy();
        match symbols.name_at(address - self.identity.bias) {
            Some(symbol) => Method { owner: file_name.into(), ..demangle::method(&symbol) },
            None => Method::bare(MethodKind::Label, &format!("[{file_name}]")),
        }
    }
}

#[derive(Default)]
pub struct Symbols {
    kernel: KernelSymbols,
    generation: Generation,
    libraries: Vec<Library>,
    /// Those unloaded since the round before, whose samples may still be in the rings.
    departed: Vec<Library>,
}

impl Symbols {
    pub fn new(kernel: KernelSymbols) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// Catches up with the loader, and says whether an address may now have another name.
    pub(crate) fn refresh(&mut self) -> bool {
        let had_departed = !std::mem::take(&mut self.departed).is_empty();
        let generation = loaded::generation();
        if generation == self.generation {
            return had_departed;
        }
        self.generation = generation;
        let mut earlier = std::mem::take(&mut self.libraries);
        loaded::for_each(|image: &Image| {
            self.libraries.extend(image.identity().map(|identity| {
                match earlier.iter().position(|library| library.identity == identity) {
                    Some(index) => earlier.swap_remove(index),
                    None => Library { identity, symbols: OnceCell::new() },
                }
            }));
        });
        self.departed = earlier;
        true
    }

    /// `None` if no library holds `address`, or one has just taken another's place and it could be either.
    pub(crate) fn user(&self, address: u64) -> Option<Method> {
        let all = self.libraries.iter().chain(&self.departed);
        let mut holders = all.filter(|library| library.identity.code.contains(&address));
        holders.next().filter(|_| holders.next().is_none()).map(|library| library.method(address))
    }

    pub(crate) fn kernel(&self, address: u64) -> Method {
        let name = self.kernel.0.name_at(address);
        Method::bare(MethodKind::Kernel, name.as_deref().unwrap_or("[kernel]"))
    }
}
