//! Finds class loaders that are still held after they have been closed or replaced.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use jvmprof_analysis::heap::{Link, LoaderLeak, Target};

use crate::dominators::RetainedSum;
use crate::graph::{Family, Graph, NULL, TargetId};
use crate::heap::Heap;

/// The path that is shown is the commonest among those of this many loaders.
const PATHS_TRIED: usize = 9;

#[derive(Default)]
struct Loader {
    /// The positions of the loader and of its classes in the dominator tree.
    positions: Vec<u32>,
    /// The classes that it has defined, without array classes.
    classes: Vec<TargetId>,
}

/// The loader of a class that can be unloaded.
fn loader_of(graph: &Graph, class: u32) -> Option<u32> {
    let slot = graph
        .shape(class)
        .links
        .iter()
        .position(|&link| *graph.vocabulary.link(link) == Link::Implicit("loader"))?;
    Some(graph.edges.of(class)[slot]).filter(|&loader| loader != NULL)
}

fn is_closed(graph: &Graph, loader: u32) -> bool {
    let class_path = graph.field(loader, "java.net.URLClassLoader", "ucp");
    class_path.is_some_and(|path| {
        graph.shape(path).family == Family::UrlClassPath && graph.scalars[path as usize] != 0
    })
}

pub fn leaks(heap: &Heap) -> Vec<LoaderLeak> {
    let graph = &heap.graph;
    let class_name = |class: TargetId| match graph.vocabulary.target(class) {
        Target::Class(name) if !name.ends_with("[]") => Some(name.clone()),
        _ => None,
    };
    let (mut loaders, mut definitions) = (BTreeMap::<u32, Loader>::new(), HashMap::<_, u32>::default());
    for (position, node, shape) in heap.reachable() {
        if shape.family == Family::ClassLoader {
            loaders.entry(node).or_default().positions.push(position);
        } else if shape.family == Family::Class
            && let Some(loader) = loader_of(graph, node)
        {
            let loader = loaders.entry(loader).or_default();
            loader.positions.push(position);
            loader.classes.extend(class_name(shape.target).map(|_| shape.target));
            *definitions.entry(shape.target).or_default() += 1;
        }
    }
    // Two applications in one server may share a library, but a loader that was replaced shares most of its classes.
    let is_duplicate = |class: &&TargetId| definitions[*class] > 1;
    let mut by_class = BTreeMap::<_, Vec<_>>::new();
    for (&node, loader) in &loaders {
        if is_closed(graph, node)
            || 2 * loader.classes.iter().filter(is_duplicate).count() > loader.classes.len()
        {
            by_class.entry(graph.shape(node).class).or_default().push((node, loader));
        }
    }
    let describe = |(class, leaked): (TargetId, Vec<(u32, &Loader)>)| {
        let mut positions: Vec<_> = leaked.iter().flat_map(|(_, loader)| &loader.positions).collect();
        positions.sort_unstable();
        let mut retained = RetainedSum::default();
        positions.into_iter().for_each(|&position| _ = retained.add(&heap.dominators, position));
        let closed: Vec<_> =
            leaked.iter().map(|&(node, _)| node).filter(|&node| is_closed(graph, node)).collect();
        let shown =
            if closed.is_empty() { leaked.iter().map(|&(node, _)| node).collect() } else { closed.clone() };
        let tried = shown.iter().step_by(shown.len().div_ceil(PATHS_TRIED));
        let paths: Vec<_> = tried.map(|&node| heap.paths.path_to(graph, node)).collect();
        let classes = || leaked.iter().flat_map(|(_, loader)| &loader.classes);
        Some(LoaderLeak {
            class: graph.vocabulary.class_name(class),
            count: leaked.len() as u64,
            closed: closed.len() as u64,
            classes: classes().count() as u64,
            duplicate_class: classes().find(is_duplicate).and_then(|&class| class_name(class)),
            retained: retained.bytes,
            path: paths
                .iter()
                .max_by_key(|&path| paths.iter().filter(|&other| other == path).count())?
                .clone(),
        })
    };
    let mut leaks: Vec<_> = by_class.into_iter().filter_map(describe).collect();
    leaks.sort_by_key(|leak| Reverse(leak.retained));
    leaks
}
