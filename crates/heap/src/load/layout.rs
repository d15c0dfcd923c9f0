//! Works out how the JVM laid its objects out, which a dump does not state.
//!
//! An object's id is its address, so the gap to the next address is at least the object's size, and mostly equals it.
//! Each layout that HotSpot can have is tried on a sample of the gaps.

use foldhash::HashMap;
use jvmprof_analysis::heap::ObjectLayout;
use jvmprof_hprof::ValueType;

use super::addresses::AddressIndex;

const MAX_SAMPLES: usize = 50_000;
const MIN_ALIGNMENT: u32 = 8;
const MAX_ALIGNMENT: u32 = 256;
/// With fewer different gaps than this, addresses that are all multiples of 16 are taken for chance.
const MIN_GAPS_FOR_ALIGNMENT: usize = 50;
/// If this share of the objects touch their neighbours, the heap has just been compacted.
const COMPACTED_SHARE: f64 = 0.95;

/// What decides the size of the objects of one shape.
pub enum Extent {
    /// The field counts of each class, from the topmost superclass down.
    Fields(Vec<[u32; 5]>),
    Array(ValueType),
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub stated: ObjectLayout,
    /// Until JDK 14, a class's fields do not fill the holes among those of its superclass (JDK-8237767).
    fills_holes: bool,
    /// Until JDK 22, every array's elements start at a multiple of the address size (JDK-8139457).
    min_element_alignment: u32,
    /// Whether nearly all gaps equal the size of their object.
    pub is_compacted: bool,
}

impl Layout {
    /// The likeliest layouts come first.
    fn candidates(id_size: u32, alignment: u32) -> impl Iterator<Item = Self> {
        let sizes: &[_] =
            if id_size == 4 { &[(8, 4)] } else { &[(12, 4), (12, 8), (8, 4), (8, 8), (16, 8), (16, 4)] };
        sizes.iter().flat_map(move |&(header, reference)| {
            [(true, 1), (true, id_size), (false, id_size)].map(|(fills_holes, min_element_alignment)| Self {
                stated: ObjectLayout { header, reference, alignment, is_assumed: false },
                fills_holes,
                min_element_alignment,
                is_compacted: false,
            })
        })
    }

    /// The end of a class's fields, where those of its superclass end at `start`.
    pub fn end_of_fields(&self, start: u32, [longs, ints, shorts, bytes, references]: [u32; 5]) -> u32 {
        let reference = self.stated.reference;
        let primitives = 8 * longs + 4 * ints + 2 * shorts + bytes;
        if self.fills_holes {
            return start + primitives + reference * references;
        }
        // The hole before the first long takes an int, or else shorts and bytes, or else a compressed reference.
        let hole = if longs > 0 { start % 8 } else { 0 };
        let moved = (primitives - 8 * longs).min(hole);
        let moved_references = u32::from(hole > 0 && moved == 0 && reference == 4).min(references);
        let end =
            (start + hole + primitives - moved).next_multiple_of(if references > 0 { reference } else { 4 });
        (end + reference * (references - moved_references)).next_multiple_of(reference)
    }

    /// The size without any elements, and the size of each element.
    pub fn sizes(&self, extent: &Extent) -> (u32, u32) {
        let ObjectLayout { header, reference, .. } = self.stated;
        match extent {
            Extent::Fields(classes) => {
                let with_fields = classes.iter().filter(|counts| **counts != [0; 5]);
                (with_fields.fold(header, |start, &counts| self.end_of_fields(start, counts)), 0)
            }
            Extent::Array(element) => {
                let size = element.size(reference);
                ((header + 4).next_multiple_of(size.max(self.min_element_alignment)), size)
            }
            Extent::Unknown => (header, 0),
        }
    }

    pub fn infer(
        id_size: u32,
        addresses: &AddressIndex,
        extents: &[Extent],
        shape_ids: &[u32],
        lengths: &[u32],
    ) -> Self {
        let (sorted, mut gaps, mut bits) = (addresses.sorted(), HashMap::<_, u64>::default(), 0);
        // An odd step is unlikely to meet only one of the classes that an application allocates in turn.
        for pair in sorted.windows(2).step_by((sorted.len() / MAX_SAMPLES) | 1) {
            let (node, gap) = (pair[0].node as usize, pair[1].key - pair[0].key);
            bits |= gap;
            if !matches!(extents[shape_ids[node] as usize], Extent::Unknown) {
                *gaps.entry((shape_ids[node], lengths[node], gap)).or_default() += 1;
            }
        }
        let alignment = (1 << (bits | u64::from(MAX_ALIGNMENT)).trailing_zeros()).max(MIN_ALIGNMENT);
        let alignment = if gaps.len() < MIN_GAPS_FOR_ALIGNMENT { MIN_ALIGNMENT } else { alignment };
        let judge = |mut layout: Self| {
            let (mut exact, mut overlapping, mut exact_objects) = (0, 0, 0);
            for (&(shape, length, gap), count) in &gaps {
                let (fixed, element) = layout.sizes(&extents[shape as usize]);
                let size = (u64::from(fixed) + u64::from(length) * u64::from(element))
                    .next_multiple_of(alignment.into());
                (exact, exact_objects) =
                    if size == gap { (exact + 1, exact_objects + count) } else { (exact, exact_objects) };
                overlapping += usize::from(size > gap);
            }
            layout.is_compacted = exact_objects as f64 >= COMPACTED_SHARE * gaps.values().sum::<u64>() as f64;
            (exact > gaps.len() / 8 && overlapping <= gaps.len() / 100).then_some((exact, layout))
        };
        let best = Self::candidates(id_size, alignment)
            .filter_map(judge)
            .min_by_key(|&(exact, _)| usize::MAX - exact);
        best.map(|(_, layout)| layout).unwrap_or(Self {
            stated: ObjectLayout {
                header: id_size + 4,
                reference: 4,
                alignment: MIN_ALIGNMENT,
                is_assumed: true,
            },
            fills_holes: true,
            min_element_alignment: 1,
            is_compacted: false,
        })
    }
}
