//! The kernel's symbols, from `/proc/kallsyms`.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::table::SymbolTable;

const PATH: &str = "/proc/kallsyms";
/// On x86-64 the kernel, its modules and its BPF programs all lie in the last 2 GiB.
const LOWEST_CODE: u64 = 0xffff_ffff_8000_0000;
const NAME_COLUMN: usize = 19;

/// The address, type and name in `ffffffff81000000 T _stext [module]`.
fn parse(line: &[u8]) -> Option<(u64, u8, &[u8])> {
    let (address, [b' ', kind, b' ', rest @ ..]) = line.split_at_checked(16)? else { return None };
    let name = rest.split(u8::is_ascii_whitespace).next()?;
    Some((u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?, *kind, name))
}

fn read(mut lines: impl BufRead) -> SymbolTable {
    let (mut table, mut line) = (SymbolTable::above(LOWEST_CODE), Vec::new());
    while lines.read_until(b'\n', &mut line).is_ok_and(|len| len > 0) {
        // `__pfx_` names the padding before a function, which never runs. It is half of all symbols.
        let is_padding = line.get(NAME_COLUMN..).is_some_and(|name| name.starts_with(b"__pfx_"));
        if !is_padding && let Some((address @ 1.., b't' | b'T' | b'w' | b'W', name)) = parse(&line) {
            table.push(address, if matches!(name, b"_etext" | b"_einittext") { b"" } else { name });
        }
        line.clear();
    }
    table.sorted()
}

pub(super) fn read_symbols() -> SymbolTable {
    let file = File::open(PATH).ok().filter(|_| addresses_are_visible());
    file.map(|file| read(BufReader::new(file))).unwrap_or_default()
}

/// Those who may not see the addresses get zeroes.
pub(super) fn addresses_are_visible() -> bool {
    let Ok(file) = File::open(PATH) else { return false };
    let mut symbols = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let first_function =
        symbols.find_map(|line| parse(&line).filter(|symbol| symbol.1 == b'T').map(|symbol| symbol.0));
    first_function.is_some_and(|address| address != 0)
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
}
