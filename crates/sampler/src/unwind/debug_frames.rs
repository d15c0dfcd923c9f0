//! `.debug_frame` is in a file and not in memory, so handlers ask for it and the collector thread supplies it.

use core::sync::atomic::{AtomicU64, Ordering};

use super::entries::Section;
use super::libraries::{Library, last_at_or_before};
use crate::arch::WORD;
use crate::memory::Memory;

/// Further libraries that have only `.debug_frame` go without it.
pub const MAX_TABLES: usize = 64;

/// A library's section, and its FDEs in the order of their code. Handlers read all of it as doubtful memory.
#[repr(C)]
pub struct Table {
    pub bias: u64,
    /// Its ELF header's `e_shoff`, which tells it from a later library at its address.
    pub mark: u64,
    pub section: u64,
    /// The address of pairs: where a function starts, and where its FDE is.
    pub rows: u64,
    pub row_count: u64,
}

pub struct DebugFrames {
    tables: [AtomicU64; MAX_TABLES],
    /// An address that a handler found no table for, or 0.
    wanted: AtomicU64,
    /// Changes when a table is added, so that handlers forget what was missing.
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
    /// Handlers use the table for as long as it stays where it is. One thread at a time may call this.
    pub fn supply(&self, table: &Table) {
        if let Some(free) = self.tables.get(self.version() as usize) {
            free.store(core::ptr::from_ref(table) as u64, Ordering::Release);
            self.version.fetch_add(1, Ordering::Release);
        }
    }

    pub fn take_wanted(&self) -> Option<u64> {
        Some(self.wanted.swap(0, Ordering::Relaxed)).filter(|&address| address != 0)
    }

    pub(super) fn want(&self, pc: u64) {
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
            let [table_bias, mark, start, rows, count] =
                [0, 1, 2, 3, 4].map(|field| memory.word(table + field * WORD));
            (table_bias? == bias && mark? == library.mark).then_some(())?;
            let column = |row: u64, column: u64| memory.word(rows? + (2 * row + column) * WORD);
            let entry = column(last_at_or_before(count?, pc, |row| column(row, 0))?, 1)?;
            Some((Section::DebugFrame { start: start?, bias }, entry))
        })
    }
}
