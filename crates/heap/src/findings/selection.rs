//! Finds who holds the objects of the classes that match a pattern, by merging their shortest paths from the roots.

use std::cmp::Reverse;

use jvmprof_analysis::heap::{ClassRow, Suspect};
use jvmprof_options::Pattern;

use super::groups::{Amount, Groups, ROOT};
use crate::dominators::RetainedSum;
use crate::error::Error;
use crate::graph::NULL;
use crate::heap::Heap;

const MAX_HOLDERS: usize = 50;

pub struct ClassPattern<'a> {
    typed: &'a str,
    lower_case: Pattern,
}

/// The form in which names are compared.
fn folded(name: &str) -> String {
    name.to_lowercase().replace("/0x", "+0x").replace('/', ".")
}

impl<'a> ClassPattern<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed: typed.trim(), lower_case: Pattern(folded(typed.trim())) }
    }

    /// A class answers to its full name, to that without its package, and to that without its outer classes too.
    fn matches(&self, class: &str) -> bool {
        let class = folded(class);
        let after = |separators: &[char]| class.rsplit(separators).next().unwrap_or_default();
        [&class, after(&['.']), after(&['.', '$'])].iter().any(|name| self.lower_case.matches(name))
    }

    /// Fails with advice if no class matches.
    pub fn retain_matching(&self, classes: &mut Vec<ClassRow>) -> Result<(), Error> {
        if classes.iter().any(|row| self.matches(&row.name)) {
            classes.retain(|row| self.matches(&row.name));
            return Ok(());
        }
        let wider = format!("*{}*", self.typed.trim_matches('*'));
        let advice = match classes.iter().find(|row| ClassPattern::new(&wider).matches(&row.name)) {
            Some(row) => format!("'{wider}' would match {}", row.name),
            None => "give a class name, with or without its package; * stands for any text".into(),
        };
        Err(Error::NoMatch { pattern: self.typed.into(), advice })
    }
}

/// The bytes of a group are what its matching objects retain.
pub fn merge_paths<'a>(heap: &'a Heap<'a>, pattern: &ClassPattern) -> Groups<'a> {
    let (Heap { graph, dominators: tree, paths, .. }, mut groups) = (heap, Groups::new(heap));
    let is_wanted: Vec<_> = (graph.shapes.iter())
        .map(|shape| shape.family.is_object() && pattern.matches(&graph.vocabulary.class_name(shape.class)))
        .collect();
    let mut group_of = vec![NULL; graph.edges.node_count()];
    group_of[graph.root as usize] = ROOT;
    let (mut retained, mut way) = (RetainedSum::default(), Vec::new());
    for (position, node, _) in
        heap.reachable().filter(|&(_, node, _)| is_wanted[graph.shape_ids[node as usize] as usize])
    {
        let (bytes, mut known) = (retained.add(tree, position), node);
        while group_of[known as usize] == NULL {
            way.push(known);
            known = paths.referrer(known);
        }
        let mut group = group_of[known as usize];
        while let Some(next) = way.pop() {
            if !paths.is_inside_collection(next) {
                group = groups.enter(group, Some(paths.label_of(next)), bytes);
            }
            group_of[next as usize] = group;
        }
        groups.count(group, position, bytes);
    }
    groups
}

/// The groups of [`merge_paths`] that have matching objects, by their retained size or by their `growth`.
pub fn holders(groups: &Groups, growth: Option<&[Amount]>) -> Vec<Suspect> {
    let (Heap { graph, paths, .. }, amounts) = (groups.heap, growth.unwrap_or(&groups.amounts));
    let mut held: Vec<_> = (0..amounts.len()).filter(|&group| amounts[group].own.count > 0).collect();
    held.sort_by_key(|&group| Reverse((amounts[group].own.bytes, amounts[group].own.count)));
    let describe = |group: usize| {
        let (node, own) = (groups.all[group].largest?.1, groups.amounts[group].own);
        let class = graph.vocabulary.class_name(graph.shape(node).class);
        Some(Suspect {
            contents: vec![(class.clone(), groups.all[group].shallow)],
            class,
            count: own.count,
            retained: own.bytes,
            growth: growth.map(|growth| growth[group].own),
            path: paths.path_to(graph, node),
            is_shared: false,
            allocated_at: None,
        })
    };
    held.into_iter().take(MAX_HOLDERS).filter_map(describe).collect()
}
