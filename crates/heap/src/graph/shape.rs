//! What the nodes of one kind have in common.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::heap::{Link, Target};

use super::family::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LinkId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TargetId(pub u32);

impl LinkId {
    pub const ROOT: Self = Self(0);
    pub const ELEMENT: Self = Self(1);
    pub const KEY: Self = Self(2);
    pub const VALUE: Self = Self(3);
    pub const THREAD_LOCAL: Self = Self(4);
    pub const LOCAL: Self = Self(5);
    pub const CLASS: Self = Self(6);

    /// Whether the link leads from a collection or an array to its contents.
    pub fn is_content(self) -> bool {
        (Self::ELEMENT..=Self::THREAD_LOCAL).contains(&self)
    }
}

/// Numbers the links and the targets. Classes of the same name have the same numbers, whichever loader defined them.
pub struct Vocabulary {
    links: IndexSet<Link, RandomState>,
    targets: IndexSet<Target, RandomState>,
}

impl Vocabulary {
    pub fn new() -> Self {
        let fixed = [
            Link::Root,
            Link::Element,
            Link::Key,
            Link::Value,
            Link::ThreadLocal(None),
            Link::Local,
            Link::Implicit("class"),
        ];
        Self { links: fixed.into_iter().collect(), targets: IndexSet::default() }
    }

    pub fn add_link(&mut self, link: Link) -> LinkId {
        LinkId(self.links.insert_full(link).0 as u32)
    }

    pub fn add_target(&mut self, target: Target) -> TargetId {
        TargetId(self.targets.insert_full(target).0 as u32)
    }

    pub fn link(&self, id: LinkId) -> &Link {
        &self.links[id.0 as usize]
    }

    pub fn target(&self, id: TargetId) -> &Target {
        &self.targets[id.0 as usize]
    }

    pub fn target_count(&self) -> usize {
        self.targets.len()
    }

    /// The name of the class that the target is an instance of.
    pub fn class_name(&self, id: TargetId) -> Arc<str> {
        match self.target(id) {
            Target::Instance(name) => name.clone(),
            _ => "java.lang.Class".into(),
        }
    }
}

/// The shape of a class's instances, of a class's own object, or of a node that is no object.
pub struct Shape {
    pub family: Family,
    pub target: TargetId,
    /// What the class table counts these nodes as. It differs from `target` for a class's own object.
    pub class: TargetId,
    /// The size of the header and the fields.
    pub fixed_size: u32,
    /// The size that each unit of a node's scalar adds, in bits.
    pub element_bits: u32,
    /// The links of a node's first edges. The other edges have `other_link`.
    pub links: Box<[LinkId]>,
    pub other_link: LinkId,
    /// How many of the links are fields that are declared outside the JDK. They come first.
    pub own_links: u32,
    /// Whether a node's last edge leads to its class. That edge is left out if the class can never be unloaded.
    pub holds_class: bool,
}

impl Shape {
    /// The shape of a node that has no size and no fields.
    pub fn bare(family: Family, target: TargetId, other_link: LinkId) -> Self {
        Self {
            family,
            target,
            class: target,
            fixed_size: 0,
            element_bits: 0,
            links: Box::default(),
            other_link,
            own_links: 0,
            holds_class: false,
        }
    }

    /// `alignment` is a power of two.
    #[inline]
    pub fn size(&self, scalar: u32, alignment: u32) -> u64 {
        let mask = u64::from(alignment) - 1;
        (u64::from(self.fixed_size) + (u64::from(scalar) * u64::from(self.element_bits)).div_ceil(8) + mask)
            & !mask
    }

    /// The link of the edge at `slot`, among the `count` edges of a node.
    #[inline]
    pub fn link(&self, slot: usize, count: usize) -> LinkId {
        match self.links.get(slot) {
            Some(&link) => link,
            None if self.holds_class && slot + 1 == count => LinkId::CLASS,
            None => self.other_link,
        }
    }
}
