//! A loaded library with its symbols, which are read on first use.

use std::sync::OnceLock;

use jvmprof_model::{Method, MethodKind};

use crate::debug_frame::DebugFrame;
use crate::identity::Identity;
use crate::table::SymbolTable;
use crate::{demangle, elf_file, loaded};

pub struct Library {
    pub(crate) identity: Identity,
    symbols: OnceLock<SymbolTable>,
    pub(crate) debug_frame: OnceLock<Option<DebugFrame>>,
}

fn read_symbols(library: &Identity) -> SymbolTable {
    let in_memory = || loaded::find_map(|image| (image.identity()? == *library).then(|| image.exports()));
    elf_file::read_symbols(library).or_else(in_memory).unwrap_or_default()
}

impl Library {
    pub(crate) fn new(identity: Identity) -> Self {
        Self { identity, symbols: OnceLock::new(), debug_frame: OnceLock::new() }
    }

    pub(crate) fn symbols(&self) -> &SymbolTable {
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
    // Demangling is slow, so it is tried only on the symbols that contain the function's unqualified name.
    let last_name = name.rsplit("::").next()?;
    let is_match = |symbol: &str| {
        // `.cold` and `.part.0` are pieces of a function.
        symbol == name
            || symbol.contains(last_name) && !symbol.contains('.') && *demangle::method(symbol).name == *name
    };
    loaded::identities().into_iter().find_map(|identity| {
        let symbols = read_symbols(&identity).with_all_names();
        let (start, symbol) = symbols.all().find(|(_, symbol)| is_match(symbol))?;
        Some((start + identity.bias, symbol.into_owned()))
    })
}
