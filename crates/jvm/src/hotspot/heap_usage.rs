//! Reads the heap's occupancy and the GC cause during a pause, when the JVM cannot be called.

use jvmprof_control::counters;
use jvmprof_sampler::memory::Memory;

use super::libjvm::HotSpot;
use super::perf_data::PerfData;
use crate::releases::SHENANDOAH_USED;

/// The flag that chooses each collector, and its name.
const COLLECTORS: [(&str, &str); 6] = [
    ("UseG1GC", "G1"),
    ("UseParallelGC", "Parallel"),
    ("UseSerialGC", "Serial"),
    ("UseZGC", "Z"),
    ("UseShenandoahGC", "Shenandoah"),
    ("UseConcMarkSweepGC", "CMS"),
];

pub struct HeapUsage {
    pub collector: &'static str,
    /// The addresses and signs of the words that add up to the bytes in use. This is empty if only PerfData has the
    /// figure.
    terms: Vec<(u64, i64)>,
    counters: PerfData,
}

impl HeapUsage {
    fn terms(
        HotSpot { structs, .. }: &HotSpot,
        memory: &impl Memory,
        collector: &str,
    ) -> Option<Vec<(u64, i64)>> {
        let follow = |owner: u64, field| memory.pointer(owner + structs.field(field)?);
        let heap = follow(0, "Universe::_collectedHeap")?;
        let spaces = |spaces: [Option<u64>; 4], top, bottom| {
            let (top, bottom) = (structs.field(top)?, structs.field(bottom)?);
            Some(
                spaces
                    .into_iter()
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .flat_map(|space| [(space + top, 1), (space + bottom, -1)])
                    .collect(),
            )
        };
        match collector {
            "G1" => Some(vec![(heap + structs.field("G1CollectedHeap::_summary_bytes_used")?, 1)]),
            "Shenandoah" => {
                let used = |&(pointer, field): &(Option<_>, _)| {
                    Some(
                        pointer.map_or(Some(heap), |pointer| follow(heap, pointer))?
                            + structs.field(field)?,
                    )
                };
                Some(vec![(SHENANDOAH_USED.iter().find_map(used)?, 1)])
            }
            "Parallel" => {
                let (young, old) = (
                    follow(0, "ParallelScavengeHeap::_young_gen")?,
                    follow(0, "ParallelScavengeHeap::_old_gen")?,
                );
                let [eden, from, to] =
                    ["PSYoungGen::_eden_space", "PSYoungGen::_from_space", "PSYoungGen::_to_space"]
                        .map(|space| follow(young, space));
                spaces(
                    [eden, from, to, follow(old, "PSOldGen::_object_space")],
                    "MutableSpace::_top",
                    "MutableSpace::_bottom",
                )
            }
            "Serial" => {
                let in_array =
                    |index: u64| memory.pointer(heap + structs.field("GenCollectedHeap::_gens")? + index * 8);
                let young = follow(heap, "SerialHeap::_young_gen").or_else(|| in_array(0))?;
                let old = follow(heap, "SerialHeap::_old_gen").or_else(|| in_array(1))?;
                let [eden, from, to] = [
                    "DefNewGeneration::_eden_space",
                    "DefNewGeneration::_from_space",
                    "DefNewGeneration::_to_space",
                ]
                .map(|space| follow(young, space));
                let old = follow(old, "TenuredGeneration::_the_space");
                spaces([eden, from, to, old], "ContiguousSpace::_top", "ContiguousSpace::_bottom")
            }
            _ => None,
        }
    }

    /// The JVM must have started.
    pub fn of(hotspot: &HotSpot, memory: &impl Memory) -> Self {
        let collector = COLLECTORS.iter().find(|(flag, _)| hotspot.is_on(flag)).map_or("", |&(_, name)| name);
        Self {
            collector,
            terms: Self::terms(hotspot, memory, collector).unwrap_or_default(),
            counters: PerfData::of(hotspot),
        }
    }

    /// Returns the bytes in use, if the garbage collector's own structures have that figure.
    pub fn bytes(&self, memory: &impl Memory) -> Option<u64> {
        let term = |sum: u64, &(address, sign): &(u64, i64)| {
            Some(sum.wrapping_add(memory.word(address)?.wrapping_mul(sign as u64)))
        };
        self.terms.iter().try_fold(0, term).filter(|_| !self.terms.is_empty())
    }

    /// Returns the bytes in use according to PerfData, which is up to date only at the end of a pause.
    pub fn perf_data_bytes(&self, memory: &impl Memory) -> Option<u64> {
        let counters = self.counters.copy(memory);
        let spaces = counters::all(&counters)?
            .filter(|(name, _)| name.starts_with(b"sun.gc.generation.") && name.ends_with(b".used"));
        spaces
            .filter_map(|(_, value)| value.first_chunk().copied().map(u64::from_ne_bytes))
            .reduce(u64::wrapping_add)
    }

    /// Returns the GC cause. At the end of a pause, some collectors have already moved it to `sun.gc.lastCause`.
    pub fn cause(&self, memory: &impl Memory) -> Option<String> {
        let counters = self.counters.copy(memory);
        let text = |wanted: &[u8]| {
            counters::all(&counters)?
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| counters::until_nul(value))
        };
        let cause = [&b"sun.gc.cause"[..], b"sun.gc.lastCause"]
            .into_iter()
            .filter_map(text)
            .find(|cause| *cause != b"No GC");
        cause.map(|cause| String::from_utf8_lossy(cause).into())
    }
}
