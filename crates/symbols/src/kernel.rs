//! The kernel's symbols, from `/proc/kallsyms`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::kallsyms_dictionary::{Dictionary, DictionaryBuilder};
use super::table::{MAX_ALIASES, preferred_alias};

const PATH: &str = "/proc/kallsyms";
/// The kernel's modules lie within this distance of its first function, on either side.
const REACH: u64 = 1 << 31;
const NAME_COLUMN: usize = 19;

/// The kernel's symbols, which are read on first use. Reading takes 40 to 50 ms, so another thread may call
/// [`Self::load`] early.
#[derive(Clone, Default)]
pub struct KernelSymbols(Arc<OnceLock<KernelTable>>);

impl KernelSymbols {
    /// The symbols in a `/proc/kallsyms` that a privileged process has opened.
    pub fn from_file(file: &File) -> Self {
        Self(Arc::new(read(BufReader::new(file)).into()))
    }

    pub fn load(&self) {
        self.table();
    }

    /// Leaves kernel frames unnamed, unless the symbols have been read or are being read.
    pub fn forgo(&self) {
        self.0.get_or_init(KernelTable::default);
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.0.get().is_some()
    }

    pub(crate) fn table(&self) -> &KernelTable {
        self.0.get_or_init(read_symbols)
    }

    /// Whether this process is shown the kernel's addresses.
    pub fn are_visible() -> bool {
        addresses_are_visible()
    }
}

/// Each function extends to the start of the next. An empty name marks the end of the code.
#[derive(Default)]
pub(super) struct KernelTable {
    /// The addresses within [`REACH`] of the first function.
    code: Range<u64>,
    functions: Dictionary,
}

impl KernelTable {
    pub fn name_at(&self, address: u64) -> Option<String> {
        let aliases = self.code.contains(&address).then(|| self.functions.names_before(address))?;
        preferred_alias(aliases.into_iter().take(MAX_ALIASES))
    }
}

/// Parses a line such as `ffffffff81000000 T _stext\t[module]` into an address and a name.
fn parse(line: &[u8]) -> Option<(u64, &[u8])> {
    let (address, rest) = line.split_first_chunk::<16>()?;
    let [b' ', b't' | b'T' | b'w' | b'W', b' ', rest @ ..] = rest.trim_ascii_end() else { return None };
    let name = if rest.ends_with(b"]") { rest.split(|&byte| byte == b'\t').next()? } else { rest };
    let address = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
    (address != 0).then_some((address, name))
}

fn read(mut lines: impl BufRead) -> KernelTable {
    let (mut functions, mut code, mut line) = (DictionaryBuilder::default(), None, Vec::new());
    let around = |address: u64| address.saturating_sub(REACH)..address.saturating_add(REACH);
    while lines.read_until(b'\n', &mut line).is_ok_and(|len| len > 0) {
        // `__pfx_` names the padding before a function, which never runs. It is half of all symbols.
        let is_padding = line.get(NAME_COLUMN..).is_some_and(|name| name.starts_with(b"__pfx_"));
        if !is_padding
            && let Some((address, name)) = parse(&line)
            && code.get_or_insert(around(address)).contains(&address)
        {
            let is_end = matches!(name, b"_etext" | b"_einittext");
            functions.add(address, if is_end { b"" } else { name });
        }
        line.clear();
    }
    KernelTable { code: code.unwrap_or_default(), functions: functions.finish() }
}

fn read_symbols() -> KernelTable {
    let file = File::open(PATH).ok().filter(|_| addresses_are_visible());
    file.map(|file| read(BufReader::new(file))).unwrap_or_default()
}

/// Whether `/proc/kallsyms` shows real addresses. A process without the permission gets zeroes.
fn addresses_are_visible() -> bool {
    let Ok(file) = File::open(PATH) else { return false };
    let mut symbols = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let first_function = symbols.find(|line| line.get(NAME_COLUMN - 2) == Some(&b'T'));
    first_function.is_some_and(|line| parse(&line).is_some())
}

#[cfg(test)]
mod tests {
    #[test]
    fn functions_reach_to_the_next_one_but_not_past_the_end_of_code() {
        let table = super::read(
            &b"ffffffffc0000000 t in_module\t[xfs]\n0000000000000000 T hidden\nffffffff81000000 T _text\n\
               ffffffff81000000 T first\nffffffff81000100 D data\nffffffff81000200 T _etext\nbroken\n"[..],
        );
        let names =
            [0x10, 0xffffffff81000150, 0xffffffff81000300, 0xffffffffc0000008].map(|at| table.name_at(at));
        assert_eq!(names, [None, Some("first".into()), None, Some("in_module".into())]);
    }

    #[test]
    fn an_arm_kernel_has_its_modules_below_it() {
        let table = super::read(
            &b"ffffb2c410010000 T _stext
ffffb2c3a0000000 t in_module	[xfs]
ffff800080001000 t far_away	[bpf]
"[..],
        );
        let names = [0xffffb2c410010004, 0xffffb2c3a0000008, 0xffff800080001000].map(|at| table.name_at(at));
        assert_eq!(names, [Some("_stext".into()), Some("in_module".into()), None]);
    }
}
