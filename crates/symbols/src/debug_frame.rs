//! A library's `.debug_frame`, indexed for the unwinder in the signal handlers.

use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::unwind::debug_frames::DebugFrameTable;
use jvmprof_sampler::unwind::entries::{self, Section};

use super::{Identity, elf_file};

pub(super) struct DebugFrame {
    pub table: Box<DebugFrameTable>,
    /// The memory that `table` points to.
    _contents: (Words, Vec<[u64; 2]>),
}

/// The section's contents, which the unwinder reads at their real address in memory.
struct Words(Vec<u64>);

impl Memory for Words {
    fn aligned(&self, address: u64) -> Option<u64> {
        self.0.get((address.checked_sub(self.0.as_ptr() as u64)? / 8) as usize).copied()
    }
}

impl DebugFrame {
    pub fn read(library: &Identity) -> Option<Self> {
        let (mut bytes, fingerprint) = elf_file::read_debug_frame(library)?;
        bytes.resize(bytes.len() + 15, 0);
        let words = Words(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect());
        let (start, bias) = (words.0.as_ptr() as u64, library.bias);
        let all = std::iter::successors(Some(start), |&entry| Some(entries::contents(&words, entry)?.end));
        let row =
            |entry| Some([Section::DebugFrame { start, bias }.function(&words, entry)?.code.start, entry]);
        let mut rows: Vec<_> = all.filter_map(row).collect();
        rows.sort_unstable();
        let table = DebugFrameTable {
            bias,
            fingerprint,
            section: start,
            rows: rows.as_ptr() as u64,
            row_count: rows.len() as u64,
        };
        Some(Self { table: Box::new(table), _contents: (words, rows) })
    }
}
