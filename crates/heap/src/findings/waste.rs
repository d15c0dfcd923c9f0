//! Finds memory that could be saved: duplicate strings, empty and oversized collections, and boxed numbers.

use std::cmp::Reverse;

use foldhash::HashMap;
use jvmprof_analysis::heap::{DuplicateValue, Link, Total, Waste, WasteKind};

use super::strings;
use crate::error::Error;
use crate::graph::{Family, Graph, NULL, STORAGE_FIELDS, Shape};
use crate::heap::Heap;
use crate::paths::LabelId;

const MAX_HOLDERS: usize = 10;
const MAX_VALUES: usize = 20;
/// A collection is oversized if its array has at least this many slots, and uses less than this fraction of them.
const MIN_OVERSIZED_SLOTS: u64 = 32;
const OVERSIZED_FRACTION: u64 = 5;

/// The waste of each kind, by the label of the field that holds it.
#[derive(Default)]
struct Tally(HashMap<(WasteKind, LabelId), Total>);

impl Tally {
    fn add(&mut self, heap: &Heap, kind: WasteKind, node: u32, bytes: u64) {
        self.0.entry((kind, heap.paths.holding_label(node))).or_default().add(bytes);
    }

    fn finish(self, heap: &Heap) -> Vec<Waste> {
        let mut rows = Vec::from_iter(self.0);
        rows.sort_unstable_by_key(|&((kind, label), total)| (kind, Reverse(total.bytes), label));
        let of_kind = |rows: &[((WasteKind, LabelId), Total)]| Waste {
            kind: rows[0].0.0,
            total: Total {
                count: rows.iter().map(|row| row.1.count).sum(),
                bytes: rows.iter().map(|row| row.1.bytes).sum(),
            },
            holders: rows
                .iter()
                .take(MAX_HOLDERS)
                .map(|&((_, label), total)| (heap.paths.step(&heap.graph, label), total))
                .collect(),
        };
        let mut waste: Vec<_> = rows.chunk_by(|a, b| a.0.0 == b.0.0).map(of_kind).collect();
        waste.sort_by_key(|waste| Reverse(waste.total.bytes));
        waste
    }
}

/// The slot of the field in which a collection keeps its array or its first node.
fn storage_slot(graph: &Graph, shape: &Shape) -> Option<usize> {
    (shape.family == Family::Collection).then_some(())?;
    shape.links.iter().position(|&link| {
        matches!(graph.vocabulary.link(link), Link::Field { class, name } if STORAGE_FIELDS.contains(&(class, name)))
    })
}

fn waste_of_collection(heap: &Heap, node: u32, storage: u32) -> Option<(WasteKind, u64)> {
    let Heap { graph, paths, .. } = heap;
    let wrapper = paths.is_inside_collection(node).then(|| graph.shallow_size(paths.referrer(node)));
    let own_bytes = graph.shallow_size(node) + wrapper.unwrap_or(0);
    if storage == NULL {
        return Some((WasteKind::EmptyCollections, own_bytes));
    }
    let array = Some(graph.shape(storage)).filter(|shape| shape.family.is_object_array())?;
    let (slots, used) = (
        u64::from(graph.scalars[storage as usize]),
        graph.edges.of(storage).len() as u64 - u64::from(array.holds_class),
    );
    if used == 0 {
        // Empty lists share one array without slots.
        return Some((
            WasteKind::EmptyCollections,
            own_bytes + if slots > 0 { graph.shallow_size(storage) } else { 0 },
        ));
    }
    (slots >= MIN_OVERSIZED_SLOTS && used * OVERSIZED_FRACTION < slots)
        .then(|| (WasteKind::OversizedCollections, (slots - used) * u64::from(graph.layout.reference)))
}

fn add_collections_and_boxes(heap: &Heap, tally: &mut Tally) {
    let Heap { graph, paths, .. } = heap;
    let storage_slots: Vec<_> = graph.shapes.iter().map(|shape| storage_slot(graph, shape)).collect();
    let is_cached = |node: u32| {
        let link = graph.vocabulary.link(paths.label(paths.holding_label(node)).link);
        match link {
            Link::Static { class, .. } => class.starts_with("java.lang.") && class.ends_with("Cache"),
            // With class data sharing, the JVM's own roots hold the caches.
            link => *link == Link::Root,
        }
    };
    for node in (0..graph.object_count).filter(|&node| paths.is_reachable(node)) {
        let waste = match storage_slots[graph.shape_ids[node as usize] as usize] {
            Some(slot) => waste_of_collection(heap, node, graph.edges.of(node)[slot]),
            None if graph.shape(node).family == Family::Box && !is_cached(node) => {
                Some((WasteKind::BoxedNumbers, graph.shallow_size(node)))
            }
            None => None,
        };
        waste.into_iter().for_each(|(kind, bytes)| tally.add(heap, kind, node, bytes));
    }
}

/// Returns the waste by descending size and, only with `shows_values`, the values of the most wasteful duplicates.
pub fn find(heap: &Heap, shows_values: bool) -> Result<(Vec<Waste>, Vec<DuplicateValue>), Error> {
    let Heap { dump, graph, paths, .. } = heap;
    let (mut tally, mut duplicates) = (Tally::default(), Vec::new());
    for copies in
        strings::by_contents(heap)?.chunk_by(|a, b| a.key == b.key).filter(|copies| copies.len() > 1)
    {
        let (array, extra) = (copies[0].node, copies.len() as u64 - 1);
        let bytes = graph.shallow_size(array) + graph.shallow_size(paths.referrer(array));
        for copy in &copies[1..] {
            tally.add(heap, WasteKind::DuplicateStrings, paths.referrer(copy.node), bytes);
        }
        duplicates.extend(shows_values.then_some((Reverse(extra * bytes), paths.referrer(array), extra + 1)));
    }
    add_collections_and_boxes(heap, &mut tally);
    duplicates.sort_unstable();
    duplicates.truncate(MAX_VALUES);
    let values = dump.texts(graph, &Vec::from_iter(duplicates.iter().map(|&(_, string, _)| Some(string))))?;
    let value = |((Reverse(wasted), _, copies), value)| DuplicateValue { value, copies, wasted };
    Ok((tally.finish(heap), duplicates.into_iter().zip(values).map(value).collect()))
}
