//! The result of analysing a heap dump. Sizes are in bytes, and the field names are the keys of `heap --json`.

use std::sync::Arc;

use serde::Serialize;

use super::path::{Path, Step};

pub struct HeapSummary {
    pub totals: HeapTotals,
    /// The totals of the earlier dump, in a comparison.
    pub base: Option<HeapTotals>,
    /// A sentence for each way in which a dump is cut short or damaged.
    pub flaws: Vec<String>,
    /// The largest holders, largest first. In a comparison, they are the holders that have grown most. With a selection,
    /// they are the holders of the selected objects.
    pub suspects: Vec<Suspect>,
    /// The classes that have reachable objects, by retained size or, in a comparison, by growth. Classes of the same
    /// name count as one.
    pub classes: Vec<ClassRow>,
    /// The number and the retained size of the selected objects, if classes were selected. Only those are then listed.
    pub selection: Option<Total>,
    pub class_loaders: Vec<LoaderLeak>,
    pub thread_locals: Vec<ThreadLocalRow>,
    pub waste: Vec<Waste>,
    /// The most wasteful duplicate strings, only if their values were asked for.
    pub duplicate_values: Vec<DuplicateValue>,
    /// The dominator tree, merged by class and field. In a comparison it holds only the growth, and with a selection the
    /// paths to the selected objects. Each node comes after its parent.
    pub tree: Vec<HolderNode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Total {
    pub count: u64,
    pub bytes: u64,
}

impl Total {
    pub fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct HeapTotals {
    pub time_unix_ms: u64,
    /// The objects that a GC root holds.
    pub reachable: Total,
    /// The objects that only soft, weak, phantom or finalizer references lead to.
    pub weakly_reachable: Total,
    /// The garbage: the objects that no reference of any kind leads to.
    pub unreachable: Total,
    pub layout: ObjectLayout,
}

/// How the JVM laid its objects out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ObjectLayout {
    pub header: u32,
    pub reference: u32,
    pub alignment: u32,
    /// Whether the dump's addresses did not show the layout, so that it is HotSpot's default.
    pub is_assumed: bool,
}

/// A holder of a large share of the heap.
#[derive(Clone, Debug)]
pub struct Suspect {
    /// The class of the objects that have accumulated, and their number.
    pub class: Arc<str>,
    pub count: u64,
    /// The retained size of these objects, together with that of their collection.
    pub retained: u64,
    /// In a comparison, the objects and the bytes that are new.
    pub growth: Option<Total>,
    pub path: Path,
    /// Whether another path leads to these objects too, so that cutting this one would not free them.
    pub is_shared: bool,
    /// The classes that take most of the retained size, largest first, each with its shallow size there.
    pub contents: Vec<(Arc<str>, u64)>,
    pub allocated_at: Option<AllocationSites>,
}

#[derive(Clone, Debug)]
pub struct AllocationSites {
    /// The class whose live samples were used.
    pub class: Arc<str>,
    /// The nearest application frames, with their lines, likeliest first.
    pub sites: Vec<String>,
    /// Whether the suspect has most objects of that class. Otherwise the sites were chosen by their sizes.
    pub is_certain: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ClassRow {
    pub name: Arc<str>,
    pub count: u64,
    pub shallow: u64,
    /// The sum of the objects' retained sizes, in which an object that another of them dominates counts once.
    pub retained: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<ClassChange>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ClassChange {
    pub count: i64,
    pub shallow: i64,
    pub retained: i64,
}

/// Class loaders of one class that are probably no longer in use, but are still held.
pub struct LoaderLeak {
    pub class: Arc<str>,
    pub count: u64,
    /// How many of the loaders have been closed.
    pub closed: u64,
    /// How many classes the loaders have defined in all.
    pub classes: u64,
    /// One of the classes that several loaders have defined.
    pub duplicate_class: Option<Arc<str>>,
    /// The retained size of the loaders and their classes.
    pub retained: u64,
    pub path: Path,
}

/// The values that threads have for the thread-locals in one field.
pub struct ThreadLocalRow {
    /// The step to the largest of the values.
    pub step: Step,
    /// The number of values, and their retained size.
    pub total: Total,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WasteKind {
    DuplicateStrings,
    EmptyCollections,
    OversizedCollections,
    BoxedNumbers,
}

pub struct Waste {
    pub kind: WasteKind,
    /// The number of wasteful objects, and the bytes that could be saved.
    pub total: Total,
    /// The fields that hold most of them, largest first.
    pub holders: Vec<(Step, Total)>,
}

#[derive(Serialize)]
pub struct DuplicateValue {
    /// The start of the string.
    pub value: String,
    pub copies: u64,
    pub wasted: u64,
}

/// The objects that have the same class and field, under the same parent.
pub struct HolderNode {
    pub parent: Option<u32>,
    pub step: Step,
    /// The objects of this node alone, without those of its children.
    pub own: Total,
}
