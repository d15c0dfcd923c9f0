//! Unwind tables from `.debug_frame`. That section is not mapped, so handlers request it and the collector thread loads
//! it from the file.

use core::sync::atomic::{AtomicU64, Ordering};

use super::entries::Section;
use super::libraries::{Library, last_at_or_before};
use crate::arch::WORD;
use crate::memory::Memory;

/// At most this many libraries get their `.debug_frame` loaded.
pub const MAX_TABLES: usize = 64;

/// A copy of a library's `.debug_frame`, and an index of its FDEs by code address. Handlers use guarded reads for all
/// of it.
#[repr(C)]
pub struct DebugFrameTable {
    pub bias: u64,
    /// The `e_shoff` of the library's ELF header, which distinguishes it from a later library at the same address.
    pub fingerprint: u64,
    pub section: u64,
    /// The address of the index, whose rows are pairs of a function's start address and the address of its FDE.
    pub rows: u64,
    pub row_count: u64,
}

pub struct DebugFrames {
    tables: [AtomicU64; MAX_TABLES],
    /// An address that a handler found no table for, or 0.
    wanted: AtomicU64,
    /// The number of tables. Adding a table changes it, which invalidates the cached misses.
    version: AtomicU64,
}

impl Default for DebugFrames {
    fn default() -> Self {
        Self {
            tables: [const { AtomicU64::new(0) }; MAX_TABLES],
            wanted: AtomicU64::new(0),
            version: AtomicU64::new(0),
        }
    }
}

impl DebugFrames {
    /// Publishes a table, which handlers use for as long as it stays at its address. Calls must not overlap.
    pub fn add_table(&self, table: &DebugFrameTable) {
        if let Some(free) = self.tables.get(self.version() as usize) {
            free.store(core::ptr::from_ref(table) as u64, Ordering::Release);
            self.version.fetch_add(1, Ordering::Release);
        }
    }

    pub fn take_request(&self) -> Option<u64> {
        Some(self.wanted.swap(0, Ordering::Relaxed)).filter(|&address| address != 0)
    }

    pub(super) fn request(&self, pc: u64) {
        self.wanted.store(pc, Ordering::Relaxed);
    }

    pub(super) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub(super) fn entry_for(
        &self,
        memory: &impl Memory,
        library: &Library,
        pc: u64,
    ) -> Option<(Section, u64)> {
        let bias = library.bias;
        self.tables.iter().take(self.version() as usize).find_map(|table| {
            let table = table.load(Ordering::Acquire);
            let [table_bias, fingerprint, start, rows, count] =
                [0, 1, 2, 3, 4].map(|field| memory.word(table + field * WORD));
            (table_bias? == bias && fingerprint? == library.fingerprint).then_some(())?;
            let column = |row: u64, column: u64| memory.word(rows? + (2 * row + column) * WORD);
            let entry = column(last_at_or_before(count?, pc, |row| column(row, 0))?, 1)?;
            Some((Section::DebugFrame { start: start?, bias }, entry))
        })
    }
}
