//! Function names by address, in 16 bytes and the name for each.

use std::borrow::Cow;

use object::NativeEndian;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

struct Symbol {
    start: u64,
    /// 0 if it is not known: the function then reaches to the next one.
    size: u32,
    name: u32,
}

#[derive(Default)]
pub(super) struct SymbolTable {
    symbols: Vec<Symbol>,
    /// Each name ends with a NUL.
    names: Vec<u8>,
}

impl SymbolTable {
    pub fn of_elf(symbols: &[Sym64<NativeEndian>], names: Vec<u8>) -> Self {
        let functions = symbols.iter().filter(|symbol| {
            [elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.st_type())
                && !symbol.is_undefined(NativeEndian)
        });
        let symbols = functions.map(|symbol| Symbol {
            start: symbol.st_value(NativeEndian),
            // An ELF function of no size must not claim the unnamed code that follows it.
            size: u32::try_from(symbol.st_size(NativeEndian)).unwrap_or(u32::MAX).max(1),
            name: symbol.st_name(NativeEndian),
        });
        Self { symbols: symbols.collect(), names }.sorted()
    }

    /// Adds a function that reaches to the next one. An empty name marks the end of code.
    pub fn push(&mut self, start: u64, name: &[u8]) {
        self.symbols.push(Symbol { start, size: 0, name: self.names.len() as u32 });
        self.names.extend(name);
        self.names.push(0);
    }

    /// Of several names for one address, that with the fewest leading underscores stays.
    pub fn sorted(mut self) -> Self {
        let names = &self.names;
        let rank = |symbol: &Symbol| {
            let name = name_from(names, symbol.name);
            (name.is_empty(), name.iter().take_while(|&&byte| byte == b'_').count(), name.len())
        };
        self.symbols.sort_unstable_by(|a, b| a.start.cmp(&b.start).then_with(|| rank(a).cmp(&rank(b))));
        self.symbols.dedup_by_key(|symbol| symbol.start);
        self.symbols.shrink_to_fit();
        self.names.shrink_to_fit();
        self
    }

    fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let symbol = self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= address)].last();
        symbol.filter(|symbol| symbol.size == 0 || address - symbol.start < symbol.size.into())
    }

    pub fn start_of(&self, address: u64) -> Option<u64> {
        self.symbol_at(address).map(|symbol| symbol.start)
    }

    pub fn name_at(&self, address: u64) -> Option<Cow<'_, str>> {
        let name = name_from(&self.names, self.symbol_at(address)?.name);
        (!name.is_empty()).then(|| String::from_utf8_lossy(name))
    }
}

/// A name without its version, as in `memcpy@@GLIBC_2.14`.
fn name_from(names: &[u8], offset: u32) -> &[u8] {
    let rest = names.get(offset as usize..).unwrap_or_default();
    rest.split(|&byte| byte == 0 || byte == b'@').next().unwrap_or_default()
}
