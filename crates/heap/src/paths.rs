//! The shortest path from a GC root to each object, and the label that says how its last step gets there.

use std::collections::VecDeque;
use std::hint::black_box;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::heap::{Link, Path, Step, Target, Total};

use crate::graph::{Family, Graph, LinkId, NULL, Shape, TargetId};

/// A longer path loses the steps in its middle.
const MAX_STEPS: usize = 40;
/// The search takes this many nodes from its queue at a time.
const BATCH: usize = 64;

/// A step in compact form. The nodes and arrays inside a collection have the collection's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub link: LinkId,
    pub target: TargetId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LabelId(u32);

pub struct Paths {
    /// The node before each node on its path, or `NULL` if it is not reachable.
    referrers: Vec<u32>,
    /// Each node's label id, shifted left by one. The lowest bit says whether the node is inside a collection.
    marks: Vec<u32>,
    labels: IndexSet<Label, RandomState>,
    /// The family of the first node that had each label.
    families: Vec<Family>,
    pub weakly_reachable: Total,
}

/// Whether the edge at `slot` of a node stays within one of the JDK's collections.
#[inline]
fn leads_inside(from: &Shape, slot: usize, link: LinkId, to: Family) -> bool {
    let is_structure = slot >= from.own_links as usize && !link.is_content();
    match from.family {
        Family::NodeArray => to.is_node(),
        Family::Wrapper if to.is_collection() => is_structure,
        family if family.is_collection() => is_structure && (to.is_node() || to.is_object_array()),
        family if family.is_node() => is_structure && (to.is_node() || to == Family::NodeArray),
        _ => false,
    }
}

impl Paths {
    pub fn of(graph: &Graph) -> Self {
        let count = graph.edges.node_count();
        let mut paths = Self {
            referrers: vec![NULL; count],
            marks: vec![0; count],
            labels: IndexSet::default(),
            families: Vec::new(),
            weakly_reachable: Total::default(),
        };
        paths.referrers[graph.root as usize] = graph.root;
        paths.marks[graph.root as usize] = paths.mark(LinkId::ROOT, graph.shape(graph.root));
        // A path from a static field says more than one from a local variable, so frames wait until the end.
        let mut transient = Vec::new();
        paths.search(graph, [graph.root].into(), Some(&mut transient));
        paths.search(graph, transient.into(), None);
        paths.weakly_reachable = paths.count_weakly_reachable(graph);
        paths
    }

    /// Searches breadth-first. With `transient`, the nodes of that family are put there instead of being expanded.
    fn search(&mut self, graph: &Graph, mut queue: VecDeque<u32>, mut transient: Option<&mut Vec<u32>>) {
        let mut batch = Vec::new();
        while !queue.is_empty() {
            batch.extend(queue.drain(..queue.len().min(BATCH)));
            self.prefetch(graph, &batch);
            for node in batch.drain(..) {
                match &mut transient {
                    Some(later) if graph.shape(node).family == Family::TransientRoot => later.push(node),
                    _ => self.expand(graph, node, &mut queue),
                }
            }
        }
    }

    /// Neighbours in the queue are far apart in memory. These loads do not depend on each other, so their cache misses
    /// overlap, which those of [`Self::expand`] cannot.
    fn prefetch(&self, graph: &Graph, nodes: &[u32]) {
        let of_node = |node: u32| {
            let node = node as usize;
            graph.shape_ids[node] ^ graph.edges.starts[node] ^ self.marks[node] ^ self.referrers[node]
        };
        black_box(nodes.iter().fold(0, |bits, &node| bits ^ of_node(node)));
        let first_edge = |node: u32| graph.edges.of(node).first().copied().unwrap_or(NULL);
        black_box(nodes.iter().fold(0, |bits, &node| bits ^ first_edge(node)));
    }

    #[inline]
    fn mark(&mut self, link: LinkId, shape: &Shape) -> u32 {
        let (id, is_new) = self.labels.insert_full(Label { link, target: shape.target });
        self.families.extend(is_new.then_some(shape.family));
        (id as u32) << 1
    }

    #[inline]
    fn expand(&mut self, graph: &Graph, node: u32, queue: &mut VecDeque<u32>) {
        let (from, targets) = (graph.shape(node), graph.edges.of(node));
        for (slot, &target) in targets.iter().enumerate() {
            if target == NULL || self.is_reachable(target) {
                continue;
            }
            let (link, to) = (from.link(slot, targets.len()), graph.shape(target));
            self.referrers[target as usize] = node;
            self.marks[target as usize] = if leads_inside(from, slot, link, to.family) {
                self.marks[node as usize] | 1
            } else {
                self.mark(link, to)
            };
            if to.family != Family::PrimitiveArray {
                queue.push_back(target);
            }
        }
    }

    fn count_weakly_reachable(&self, graph: &Graph) -> Total {
        let of_live = graph.referents.iter().filter(|(reference, _)| self.is_reachable(*reference));
        let mut pending: Vec<_> = of_live.map(|&(_, referent)| referent).collect();
        let (mut is_seen, mut total) = (vec![false; self.referrers.len()], Total::default());
        while let Some(node) = pending.pop() {
            if node != NULL
                && !self.is_reachable(node)
                && !std::mem::replace(&mut is_seen[node as usize], true)
            {
                total.add(graph.shallow_size(node));
                pending.extend(graph.edges.of(node).iter().copied().chain(graph.referent(node)));
            }
        }
        total
    }

    #[inline]
    pub fn is_reachable(&self, node: u32) -> bool {
        self.referrers[node as usize] != NULL
    }

    /// The node before a reachable node on its path. The root is its own referrer.
    #[inline]
    pub fn referrer(&self, node: u32) -> u32 {
        self.referrers[node as usize]
    }

    #[inline]
    pub fn is_inside_collection(&self, node: u32) -> bool {
        self.marks[node as usize] & 1 != 0
    }

    #[inline]
    pub fn label_of(&self, node: u32) -> LabelId {
        LabelId(self.marks[node as usize] >> 1)
    }

    pub fn label(&self, id: LabelId) -> Label {
        self.labels[id.0 as usize]
    }

    pub fn family(&self, id: LabelId) -> Family {
        self.families[id.0 as usize]
    }

    /// The label of the field that holds a node, directly or through a few collections and arrays.
    pub fn holding_label(&self, node: u32) -> LabelId {
        let referrers = std::iter::successors(Some(node), |&node| Some(self.referrer(node)));
        let mut labels = referrers.take(MAX_STEPS).map(|node| self.label_of(node));
        labels.find(|&id| !self.label(id).link.is_content()).unwrap_or(self.label_of(node))
    }

    /// The step that all nodes with this label have in common.
    pub fn step(&self, graph: &Graph, id: LabelId) -> Step {
        let Label { link, target } = self.label(id);
        Step { link: graph.vocabulary.link(link).clone(), target: graph.vocabulary.target(target).clone() }
    }

    /// The link to the `ThreadLocal` whose value `node` is, unless that has become unreachable.
    pub fn thread_local_of(&self, graph: &Graph, node: u32) -> Option<LinkId> {
        let key = graph.referent(self.referrer(node)).filter(|&key| self.is_reachable(key))?;
        Some(self.label(self.holding_label(key)).link)
    }

    /// The step to one node, with the name of its thread or thread-local.
    pub fn step_to(&self, graph: &Graph, node: u32) -> Step {
        let mut step = self.step(graph, self.label_of(node));
        if step.link == Link::ThreadLocal(None) {
            let key = self.thread_local_of(graph, node).map(|link| graph.vocabulary.link(link).clone());
            step.link = key.map_or(Link::StaleThreadLocal, |key| Link::ThreadLocal(Some(key.into())));
        }
        step.target = graph.thread_names.get(&node).map_or(step.target, |name| Target::Thread(name.clone()));
        step
    }

    pub fn path_to(&self, graph: &Graph, mut node: u32) -> Path {
        // The nodes from the object up. When a field comes up again, the steps since its last time were a repetition.
        let (mut nodes, mut depths) = (Vec::new(), HashMap::<LabelId, usize>::default());
        while node != graph.root {
            let id = self.label_of(node);
            if !self.is_inside_collection(node) {
                let is_repeated =
                    |&depth: &usize| nodes.get(depth).is_some_and(|&seen| self.label_of(seen) == id);
                match depths.get(&id).copied().filter(is_repeated) {
                    Some(depth) => nodes.truncate(depth),
                    None if self.label(id).link.is_content() => {}
                    None => _ = depths.insert(id, nodes.len()),
                }
                nodes.push(node);
            }
            node = self.referrer(node);
        }
        let omitted = if nodes.len() > MAX_STEPS { MAX_STEPS / 2..nodes.len() - MAX_STEPS / 2 } else { 0..0 };
        nodes.drain(omitted.clone());
        let mut steps: Vec<_> = nodes.into_iter().rev().map(|node| self.step_to(graph, node)).collect();
        if !omitted.is_empty() {
            steps.insert(MAX_STEPS / 2, Step::heading("more steps"));
        }
        // A static field names its class.
        if let [
            Step { link: Link::Root, target: Target::Class(_) },
            Step { link: Link::Static { .. }, .. },
            ..,
        ] = &steps[..]
        {
            steps.remove(0);
        }
        Path(steps)
    }
}
