//! The object graph. After the dump's objects, its nodes are the threads, the stack frames and the root of all.

mod edges;
mod family;
mod shape;

use std::sync::Arc;

use foldhash::HashMap;
use jvmprof_analysis::heap::{Link, ObjectLayout};

pub use edges::{Edges, NULL};
pub use family::{Family, STORAGE_FIELDS};
pub use shape::{LinkId, Shape, TargetId, Vocabulary};

pub struct Graph {
    pub vocabulary: Vocabulary,
    pub shapes: Vec<Shape>,
    /// The index of each node's shape.
    pub shape_ids: Vec<u32>,
    /// An array's length, or the value of the field that [`Family::scalar_field`] names.
    pub scalars: Vec<u32>,
    /// The strong references. Those of an instance or a class correspond to its shape's links, so some may be null. An
    /// array has only its non-null elements.
    pub edges: Edges,
    /// Each `Reference` with its referent, sorted.
    pub referents: Vec<(u32, u32)>,
    pub object_count: u32,
    pub root: u32,
    pub layout: ObjectLayout,
    /// The names of the threads' nodes. Their shapes have the name of the thread's pool.
    pub thread_names: HashMap<u32, Arc<str>>,
}

impl Graph {
    #[inline]
    pub fn shape(&self, node: u32) -> &Shape {
        &self.shapes[self.shape_ids[node as usize] as usize]
    }

    #[inline]
    pub fn shallow_size(&self, node: u32) -> u64 {
        self.shape(node).size(self.scalars[node as usize], self.layout.alignment)
    }

    /// The object in the field that `class` declares under this `name`, unless that is null or `node` has no such field.
    pub fn field(&self, node: u32, class: &str, name: &str) -> Option<u32> {
        let is_it = |&link: &LinkId| matches!(self.vocabulary.link(link), Link::Field { class: owner, name: own } if **own == *name && **owner == *class);
        let slot = self.shape(node).links.iter().position(is_it)?;
        Some(self.edges.of(node)[slot]).filter(|&target| target != NULL)
    }

    pub fn referent(&self, reference: u32) -> Option<u32> {
        let index = self.referents.binary_search_by_key(&reference, |pair| pair.0).ok()?;
        Some(self.referents[index].1)
    }

    /// Adds a node that is no object.
    pub fn add_node(&mut self, shape: u32, targets: impl IntoIterator<Item = u32>) -> u32 {
        self.shape_ids.push(shape);
        self.scalars.push(0);
        self.edges.add_node(targets)
    }
}
