//! Names for addresses in libraries and in the kernel.

mod debug_frame;
mod demangle;
mod elf_file;
mod kallsyms_dictionary;
mod kernel;
pub mod loaded;
mod table;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jvmprof_model::{Method, MethodKind};
use jvmprof_sampler::unwind::debug_frames::DebugFrames;

use debug_frame::DebugFrame;
use kernel::KernelTable;
use loaded::Generation;
use table::SymbolTable;

/// The kernel's symbols, read on first use. That takes 40-50 ms, so another thread may get it done early.
#[derive(Clone, Default)]
pub struct KernelSymbols(Arc<OnceLock<KernelTable>>);

impl KernelSymbols {
    pub fn load(&self) {
        self.table();
    }

    fn table(&self) -> &KernelTable {
        self.0.get_or_init(kernel::read_symbols)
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

pub struct Library {
    identity: Identity,
    symbols: OnceLock<SymbolTable>,
    debug_frame: OnceLock<Option<DebugFrame>>,
}

fn read_symbols(library: &Identity) -> SymbolTable {
    let in_memory = || loaded::find_map(|image| (image.identity()? == *library).then(|| image.exports()));
    elf_file::read_symbols(library).or_else(in_memory).unwrap_or_default()
}

impl Library {
    fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| read_symbols(&self.identity))
    }

    pub fn function_start(&self, address: u64) -> Option<u64> {
        self.symbols().start_of(address - self.identity.bias).map(|start| start + self.identity.bias)
    }

    pub fn method(&self, address: u64) -> Method {
        let file_name = self.identity.path.file_name().unwrap_or_default().to_string_lossy();
        match self.symbols().name_at(address - self.identity.bias) {
            Some(symbol) => Method { owner: file_name.into(), ..demangle::method(&symbol) },
            None => Method::bare(MethodKind::Label, &format!("[{file_name}]")),
        }
    }
}

/// The address and symbol of a function in a loaded library, by its symbol or its name without parameters.
pub fn find_function(name: &str) -> Option<(u64, String)> {
    // Demangling is slow, and every symbol holds its function's last name.
    let last_name = name.rsplit("::").next()?;
    let is_it = |symbol: &str| {
        // `.cold` and `.part.0` are pieces of a function.
        symbol == name
            || symbol.contains(last_name) && !symbol.contains('.') && *demangle::method(symbol).name == *name
    };
    loaded::identities().into_iter().find_map(|identity| {
        let symbols = read_symbols(&identity).with_all_names();
        let (start, symbol) = symbols.all().find(|(_, symbol)| is_it(symbol))?;
        Some((start + identity.bias, symbol.into_owned()))
    })
}

/// A library that was unloaded, and when.
pub struct Departure {
    pub library: Identity,
    pub time: Duration,
}

#[derive(Default)]
pub struct Symbols {
    kernel: KernelSymbols,
    generation: Generation,
    libraries: Vec<Arc<Library>>,
    /// Those whose samples may still be in the rings, in the order in which they left.
    departed: Vec<(Duration, Arc<Library>)>,
    /// How many of those had left at the time of the sample that is being named.
    era: usize,
    refreshed: Duration,
}

impl Symbols {
    pub fn new(kernel: KernelSymbols) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// The library that we already know under `identity`, with its symbols, or a new one.
    fn library(&self, identity: Identity) -> Arc<Library> {
        let mut known = self.libraries.iter().chain(self.departed.iter().map(|(_, library)| library));
        let known = known.find(|library| library.identity == identity).cloned();
        known.unwrap_or_else(|| {
            Arc::new(Library { identity, symbols: OnceLock::new(), debug_frame: OnceLock::new() })
        })
    }

    /// Catches up with the loader, and says whether an address may now have another name.
    pub fn refresh(&mut self, now: Duration, departures: impl FnOnce() -> Vec<Departure>) -> bool {
        let generation = loaded::generation();
        let (expiry, earlier) = (std::mem::replace(&mut self.refreshed, now), self.departed.len());
        if generation == self.generation && earlier == 0 {
            return false;
        }
        self.generation = generation;
        // Listing first, a library that leaves meanwhile is in both lists rather than in neither.
        let current: Vec<_> =
            loaded::identities().into_iter().map(|identity| self.library(identity)).collect();
        for Departure { library, time } in departures() {
            self.departed.push((time, self.library(library)));
        }
        self.departed.retain(|&(time, _)| time >= expiry);
        for library in std::mem::replace(&mut self.libraries, current) {
            let mut accounted = self.libraries.iter().chain(self.departed.iter().map(|(_, library)| library));
            if !accounted.any(|other| Arc::ptr_eq(other, &library)) {
                self.departed.push((now, library));
            }
        }
        self.departed.sort_by_key(|&(time, _)| time);
        true
    }

    /// Reads the `.debug_frame` that handlers have missed, once for each library.
    pub fn supply(&self, handlers: &DebugFrames) -> Option<()> {
        let address = handlers.take_wanted()?;
        let library = self.libraries.iter().find(|library| library.identity.code.contains(&address))?;
        library
            .debug_frame
            .get_or_init(|| DebugFrame::read(&library.identity).inspect(|read| handlers.supply(&read.table)));
        Some(())
    }

    /// Goes to the time of a sample, and says whether an address may have another name there.
    pub fn travel(&mut self, time: Duration) -> bool {
        let era = self.departed.partition_point(|&(left, _)| left < time);
        std::mem::replace(&mut self.era, era) != era
    }

    /// `None` if no library held `address`. Of those that held it in turn, it is the next one to leave.
    pub fn library_at(&self, address: u64) -> Option<&Library> {
        let mut candidates =
            self.departed.iter().skip(self.era).map(|(_, library)| library).chain(&self.libraries);
        candidates.find(|library| library.identity.code.contains(&address)).map(|library| &**library)
    }

    pub fn kernel(&self, address: u64) -> Method {
        if self.kernel.0.get().is_none() {
            // While another thread reads them, we get on with the table that will be needed next.
            self.libraries
                .iter()
                .find(|library| library.identity.path.ends_with("libjvm.so"))
                .map(|jvm| jvm.symbols());
        }
        let name = self.kernel.table().name_at(address);
        Method::bare(MethodKind::Kernel, name.as_deref().unwrap_or("[kernel]"))
    }
}
