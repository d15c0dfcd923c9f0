//! Reads the PerfData counters, which the JVM publishes for `jstat`, from the JVM's memory.

use jvmprof_sampler::memory::Memory;

use super::libjvm::HotSpot;

/// The JVM's own limit on `PerfDataMemorySize`.
const MAX_SIZE: u64 = 2 << 20;

/// The addresses of `PerfMemory::_start` and `PerfMemory::_top`.
#[derive(Clone, Copy)]
pub struct PerfData([u64; 2]);

impl PerfData {
    pub fn of(hotspot: &HotSpot) -> Self {
        Self(
            ["PerfMemory::_start", "PerfMemory::_top"].map(|field| hotspot.structs.field(field).unwrap_or(0)),
        )
    }

    /// Returns a copy of all counters, which is empty under `-XX:-UsePerfData`.
    pub fn copy(self, memory: &impl Memory) -> Vec<u8> {
        let [start, end] = self.0.map(|field| memory.word(field).unwrap_or(0));
        let words = (start..end.min(start + MAX_SIZE)).step_by(8).map_while(|address| memory.word(address));
        words.flat_map(u64::to_ne_bytes).collect()
    }

    /// The address of a counter's value.
    pub fn address(self, memory: &impl Memory, wanted: &str) -> Option<u64> {
        let counters = self.copy(memory);
        let (_, value) =
            jvmprof_control::counters::all(&counters)?.find(|(name, _)| *name == wanted.as_bytes())?;
        Some(memory.word(self.0[0])? + (value.as_ptr() as u64 - counters.as_ptr() as u64))
    }

    pub fn number(self, memory: &impl Memory, wanted: &str) -> Option<u64> {
        memory.word(self.address(memory, wanted)?)
    }
}
