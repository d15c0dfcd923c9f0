//! The libraries in this process, as the dynamic loader lists them.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::slice;

use jvmprof_sampler::unwind::LinkMap;
use object::NativeEndian;
use object::elf::{FileHeader64, Rela64, Sym64};
use object::pod::{self, Pod};
use object::read::elf::GnuHashTable;

use super::Identity;
use super::table::SymbolTable;

const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_STRSZ: u64 = 10;
const DT_DEBUG: u64 = 21;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_RELACOUNT: u64 = 0x6fff_fff9;

/// How many libraries have ever been loaded and unloaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation {
    pub loads: u64,
    pub unloads: u64,
}

/// A loaded library, which cannot be unmapped while this is borrowed. The loader may not have relocated it yet.
pub struct Image<'a>(&'a libc::dl_phdr_info);

/// A symbol that a library refers to through a pointer which the loader fills.
pub struct Import<'a> {
    pub name: &'a CStr,
    /// The address of the pointer.
    pub slot: u64,
    pub is_defined_here: bool,
    /// Whether the loader may fill the pointer only at the first call.
    pub is_lazy: bool,
}

/// Visits the libraries until `visit` returns a value. The loader's list is locked meanwhile, so `visit` must be quick.
pub fn find_map<R, F: FnMut(&Image) -> Option<R>>(visit: F) -> Option<R> {
    unsafe extern "C" fn each<R, F: FnMut(&Image) -> Option<R>>(
        info: *mut libc::dl_phdr_info,
        _size: usize,
        state: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer that `find_map` gave it.
        let (info, (visit, answer)) = unsafe { (&*info, &mut *state.cast::<(F, Option<R>)>()) };
        *answer = catch_unwind(AssertUnwindSafe(|| visit(&Image(info)))).unwrap_or(None);
        answer.is_some().into()
    }
    let mut state = (visit, None);
    // SAFETY: `each` takes the state for what it is, and the call is over before that goes away.
    unsafe { libc::dl_iterate_phdr(Some(each::<R, F>), (&raw mut state).cast()) };
    state.1
}

pub fn for_each(mut visit: impl FnMut(&Image)) {
    find_map::<(), _>(|image| {
        visit(image);
        None
    });
}

pub fn generation() -> Generation {
    find_map(|image| Some(Generation { loads: image.0.dlpi_adds, unloads: image.0.dlpi_subs }))
        .unwrap_or_default()
}

/// Visits at least the libraries that were loaded after the first `loads`, and returns the current number of loads.
pub fn for_each_since(loads: u64, mut visit: impl FnMut(&Image)) -> u64 {
    // The outer call holds the loader's lock, which is recursive, across the inner ones.
    let all = find_map(|_| {
        let (now, mut count) = (generation().loads, 0);
        if now != loads {
            for_each(|_| count += 1);
            for_each(|image| {
                // New libraries join the end of the list.
                count -= 1;
                (count < now - loads).then(|| visit(image));
            });
        }
        Some(now)
    });
    all.unwrap_or(loads)
}

/// The addresses at which signal handlers find the loader's list of libraries.
pub fn loader() -> LinkMap {
    let of_program = |image: &Image| {
        // The loader points debuggers to its `r_debug`, whose second word is the list.
        // SAFETY: that structure lives as long as the process.
        let first = image
            .dynamic(DT_DEBUG)
            .filter(|&debug| debug != 0)
            .map(|debug| unsafe { *((debug + 8) as *const u64) });
        Some(LinkMap { first: first.unwrap_or(0), program: image.segment(libc::PT_LOAD)?.start })
    };
    find_map(of_program).unwrap_or_default()
}

pub fn identities() -> Vec<Identity> {
    let mut all = Vec::new();
    for_each(|image| all.extend(image.identity()));
    all
}

impl<'a> Image<'a> {
    fn headers(&self, kind: u32) -> impl Iterator<Item = &'a libc::Elf64_Phdr> + Clone + use<'a> {
        // SAFETY: the loader's description says how many headers there are.
        let all = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |header| header.p_type == kind)
    }

    fn range(&self, header: &libc::Elf64_Phdr) -> Range<u64> {
        let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr);
        start..start + header.p_memsz
    }

    /// The address range of the first segment of a `PT_*` type.
    pub fn segment(&self, kind: u32) -> Option<Range<u64>> {
        self.headers(kind).next().map(|header| self.range(header))
    }

    /// The address range from the first executable byte to the last.
    pub fn code(&self) -> Option<Range<u64>> {
        let executable = self.headers(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_X != 0);
        executable.map(|header| self.range(header)).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// The memory from `address` to the end of its segment.
    fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let readable = self.headers(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_R != 0);
        let segment = readable.map(|header| self.range(header)).find(|range| range.contains(&address))?;
        // SAFETY: the segment is mapped and readable, and callers read only tables that no longer change.
        Some(unsafe { slice::from_raw_parts(address as *const u8, (segment.end - address) as usize) })
    }

    pub fn identity(&self) -> Option<Identity> {
        // SAFETY: the loader's names are C strings; the program's own is empty.
        let name = OsStr::from_bytes(unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes());
        let path =
            if name.is_empty() { std::env::current_exe().unwrap_or_default() } else { PathBuf::from(name) };
        let head = self.bytes_from(self.segment(libc::PT_LOAD)?.start)?;
        let head = &head[..head.len().min(1024)];
        Some(Identity {
            path,
            bias: self.0.dlpi_addr,
            code: self.code()?,
            head: (crc32fast::hash(head), head.len()),
        })
    }

    fn dynamic(&self, tag: u64) -> Option<u64> {
        let segment = self.segment(libc::PT_DYNAMIC)?;
        let bytes = self.bytes_from(segment.start)?.get(..(segment.end - segment.start) as usize)?;
        let entries = pod::slice_from_all_bytes::<u64>(bytes).ok()?.as_chunks().0;
        entries
            .iter()
            .take_while(|[tag, _]| *tag != 0)
            .find(|[candidate, _]| *candidate == tag)
            .map(|&[_, value]| value)
    }

    /// The table that a dynamic entry points to, and whatever follows it in its segment.
    fn table<T: Pod>(&self, tag: u64) -> Option<&'a [T]> {
        let pointer = self.dynamic(tag)?;
        // glibc relocates these pointers, except in the vDSO.
        let bytes =
            self.bytes_from(pointer).or_else(|| self.bytes_from(pointer.wrapping_add(self.0.dlpi_addr)))?;
        pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).ok().map(|(table, _)| table)
    }

    fn dynamic_names(&self) -> Option<&'a [u8]> {
        self.table(DT_STRTAB)?.get(..self.dynamic(DT_STRSZ)? as usize)
    }

    /// The exported functions, which are in memory even when the file is gone.
    pub(super) fn exports(&self) -> SymbolTable {
        let table = || {
            let from_gnu_hash = || {
                let hash =
                    GnuHashTable::<FileHeader64<NativeEndian>>::parse(NativeEndian, self.table(DT_GNU_HASH)?);
                hash.ok()?.symbol_table_length(NativeEndian)
            };
            let count =
                self.table::<u32>(DT_HASH).and_then(|hash| hash.get(1).copied()).or_else(from_gnu_hash)?;
            Some(SymbolTable::of_elf(
                self.table(DT_SYMTAB)?.get(..count as usize)?,
                self.dynamic_names()?.to_vec(),
            ))
        };
        table().unwrap_or_default()
    }

    /// Whether the library refers to this symbol without defining it.
    pub fn lacks(&self, name: &CStr) -> bool {
        let mut lacks = false;
        self.imports(|import| lacks |= import.name == name && !import.is_defined_here);
        lacks
    }

    pub fn imports(&self, mut visit: impl FnMut(Import)) -> Option<()> {
        let (symbols, names) = (self.table::<Sym64<NativeEndian>>(DT_SYMTAB)?, self.dynamic_names()?);
        let relocations = |table, size| {
            let count = self.dynamic(size)? as usize / size_of::<Rela64<NativeEndian>>();
            self.table::<Rela64<NativeEndian>>(table)?.get(..count)
        };
        // Relocations without a symbol come first. There are 100,000 of them in libjvm, which need not be read.
        let relative = self.dynamic(DT_RELACOUNT).unwrap_or(0) as usize;
        let of_data = relocations(DT_RELA, DT_RELASZ).and_then(|all| all.get(relative..)).unwrap_or_default();
        for relocation in of_data.iter().chain(relocations(DT_JMPREL, DT_PLTRELSZ).unwrap_or_default()) {
            let info = relocation.r_info.get(NativeEndian);
            if jvmprof_sampler::arch::IMPORT_RELOCATIONS.contains(&(info as u32)) {
                let symbol = symbols.get((info >> 32) as usize)?;
                visit(Import {
                    name: CStr::from_bytes_until_nul(names.get(symbol.st_name.get(NativeEndian) as usize..)?)
                        .ok()?,
                    slot: self.0.dlpi_addr.wrapping_add(relocation.r_offset.get(NativeEndian)),
                    is_defined_here: symbol.st_shndx.get(NativeEndian) != object::elf::SHN_UNDEF,
                    is_lazy: info as u32 == jvmprof_sampler::arch::IMPORT_RELOCATIONS[2],
                });
            }
        }
        Some(())
    }
}
