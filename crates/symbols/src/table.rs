//! A library's function names by address, in 12 bytes for each and the names.

use std::borrow::Cow;
use std::fs::File;
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;

use object::NativeEndian;
use object::elf::{self, Sym64};
use object::read::elf::Sym;

/// The number of bytes that are read for a name: at first, and again if the name is longer.
const NAME_READ_SIZES: [usize; 2] = [256, 1 << 16];
/// A linker can fold any number of identical functions into one, so only this many aliases are compared.
pub(super) const MAX_ALIASES: usize = 32;

struct Symbol {
    /// The offset in the library, which fits because no library has over 4 GiB of code.
    start: u32,
    size: u32,
    name: u32,
}

#[derive(Default)]
pub(super) struct SymbolTable {
    symbols: Vec<Symbol>,
    /// Each name ends with a NUL.
    names: Vec<u8>,
    /// The file and the range that hold the names if they are not in memory. The file stays open, so that the names
    /// survive its replacement.
    names_in_file: Option<(File, Range<u64>)>,
}

impl SymbolTable {
    pub fn of_elf(symbols: &[Sym64<NativeEndian>], names: Vec<u8>) -> Self {
        let mut table = Self { names, ..Self::default() };
        table.add_elf(symbols);
        table.symbols.shrink_to_fit();
        table.sorted()
    }

    /// An empty table with room for `count` symbols. Growing would copy it, and room that stays unused is not resident.
    pub fn with_names_in(file: File, names: Range<u64>, count: usize) -> Self {
        Self { symbols: Vec::with_capacity(count), names: Vec::new(), names_in_file: Some((file, names)) }
    }

    pub fn add_elf(&mut self, symbols: &[Sym64<NativeEndian>]) {
        let functions = symbols.iter().filter(|symbol| {
            [elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.st_type())
                && !symbol.is_undefined(NativeEndian)
        });
        self.symbols.extend(functions.filter_map(|symbol| {
            Some(Symbol {
                start: symbol.st_value(NativeEndian).try_into().ok()?,
                // A function of no size still names its first byte.
                size: u32::try_from(symbol.st_size(NativeEndian)).unwrap_or(u32::MAX).max(1),
                name: symbol.st_name(NativeEndian),
            })
        }));
    }

    pub fn sorted(mut self) -> Self {
        self.symbols.sort_unstable_by_key(|symbol| u64::from(symbol.start) << 32 | u64::from(symbol.size));
        self
    }

    /// Brings the names into memory, for a caller that wants them all.
    pub fn with_all_names(mut self) -> Self {
        if let Some((file, names)) = self.names_in_file.take() {
            self.names = vec![0; (names.end - names.start) as usize];
            _ = file.read_exact_at(&mut self.names, names.start);
        }
        self
    }

    /// The symbols that start where the function that holds `address` does.
    fn aliases_at(&self, address: u64) -> Option<impl Iterator<Item = &Symbol>> {
        let offset = u32::try_from(address).ok()?;
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= offset)];
        let last = before.last().filter(|symbol| offset - symbol.start < symbol.size)?;
        Some(before.iter().rev().take_while(|symbol| symbol.start == last.start).take(MAX_ALIASES))
    }

    pub fn start_of(&self, address: u64) -> Option<u64> {
        self.aliases_at(address)?.next().map(|symbol| symbol.start.into())
    }

    fn name(&self, symbol: &Symbol) -> Cow<'_, str> {
        let Some((file, names)) = &self.names_in_file else {
            return name_from(self.names.get(symbol.name as usize..).unwrap_or_default());
        };
        let read = |len| {
            let mut bytes = vec![0; len];
            let len = file.read_at(&mut bytes, names.start + u64::from(symbol.name)).ok()?;
            bytes[..len].contains(&0).then(|| name_from(&bytes).into_owned())
        };
        NAME_READ_SIZES.into_iter().find_map(read).unwrap_or_default().into()
    }

    /// Each function's start and name.
    pub fn all(&self) -> impl Iterator<Item = (u64, Cow<'_, str>)> {
        self.symbols.iter().map(|symbol| (symbol.start.into(), self.name(symbol)))
    }

    pub fn name_at(&self, address: u64) -> Option<Cow<'_, str>> {
        preferred_alias(self.aliases_at(address)?.map(|symbol| self.name(symbol)))
    }
}

/// Chooses among the aliases of an address: the name with the fewest leading underscores, and then the shortest.
pub(super) fn preferred_alias<Name: Deref<Target = str>>(names: impl Iterator<Item = Name>) -> Option<Name> {
    let rank = |name: &Name| (name.bytes().take_while(|&byte| byte == b'_').count(), name.len());
    names.filter(|name| !name.is_empty()).min_by_key(rank)
}

/// The name that `bytes` start with, without its version, as in `memcpy@@GLIBC_2.14`.
fn name_from(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0 || byte == b'@').next().unwrap_or_default())
}
