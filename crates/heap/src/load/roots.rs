//! Adds the GC roots to the graph, under one node for each thread, stack frame and kind of root.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jvmprof_analysis::heap::Target;
use jvmprof_hprof::RootKind;

use super::addresses::AddressIndex;
use super::classes::Classes;
use super::dump::Dump;
use super::scan::Metadata;
use crate::error::Error;
use crate::graph::{Family, Graph, LinkId, NULL, Shape};

#[derive(Default)]
struct ThreadRoots {
    object: Option<u32>,
    trace: u32,
    /// The local variables of each frame.
    locals: BTreeMap<Option<u32>, Vec<u32>>,
}

struct RootNodes<'a> {
    graph: &'a mut Graph,
    shapes: HashMap<Target, u32>,
}

impl RootNodes<'_> {
    fn add(&mut self, family: Family, target: Target, nodes: Vec<u32>) -> u32 {
        let graph = &mut *self.graph;
        let shape = *self.shapes.entry(target).or_insert_with_key(|target| {
            let link = if matches!(target, Target::Frame(_)) { LinkId::LOCAL } else { LinkId::ROOT };
            graph.shapes.push(Shape::bare(family, graph.vocabulary.add_target(target.clone()), link));
            graph.shapes.len() as u32 - 1
        });
        graph.add_node(shape, nodes)
    }
}

/// A thread's name with `N` for each number, which the threads of one pool have in common.
fn pool_name(thread: &str) -> String {
    let mut characters: Vec<_> = thread.chars().collect();
    characters.dedup_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    characters.into_iter().map(|character| if character.is_ascii_digit() { 'N' } else { character }).collect()
}

fn frame_name(metadata: &Metadata, trace: u32, index: u32) -> Option<String> {
    let frame = metadata.frames.get(metadata.traces.get(&trace)?.get(index as usize)?)?;
    let line = if frame.line > 0 { format!(":{}", frame.line) } else { String::new() };
    let class = metadata.class_name(metadata.names_by_serial.get(&frame.class));
    Some(format!("{class}.{}{line}", metadata.text(frame.method)))
}

/// In a dump that lacks some roots, finds enough objects to reach all that the `known` roots do not. Those that nothing refers
/// to are preferred.
fn orphans(graph: &Graph, known: &[u32]) -> Vec<u32> {
    let mut is_seen = vec![false; graph.edges.node_count()];
    let mut reach = |start: u32| {
        let (is_new, mut pending) = (!is_seen[start as usize], vec![start]);
        while let Some(node) = pending.pop() {
            if node != NULL && !std::mem::replace(&mut is_seen[node as usize], true) {
                pending.extend(graph.edges.of(node).iter().copied().chain(graph.referent(node)));
            }
        }
        is_new
    };
    known.iter().for_each(|&root| _ = reach(root));
    let mut has_referrer = vec![false; graph.edges.node_count()];
    let targets = graph.edges.targets.iter().chain(graph.referents.iter().map(|(_, referent)| referent));
    targets.filter(|&&target| target != NULL).for_each(|&target| has_referrer[target as usize] = true);
    let unreferenced = (0..graph.object_count).filter(|&node| !has_referrer[node as usize]);
    unreferenced.chain(0..graph.object_count).filter(|&node| reach(node)).collect()
}

pub fn add(
    graph: &mut Graph,
    dump: &mut Dump,
    metadata: &Metadata,
    classes: &Classes,
    addresses: &AddressIndex,
) -> Result<(), Error> {
    // The application's classes come first, so that of two equally short paths the one from its own field is shown.
    let mut permanent: Vec<_> = classes.all.iter().filter(|class| class.is_permanent).collect();
    permanent.sort_by_key(|class| class.dump.loader == 0);
    let mut top: Vec<_> = permanent.into_iter().map(|class| addresses.node(class.dump.id)).collect();
    let (mut threads, mut others) = (BTreeMap::<u32, ThreadRoots>::new(), BTreeMap::<_, Vec<u32>>::new());
    for &(id, kind) in &metadata.roots {
        let node = addresses.node(id);
        match kind {
            RootKind::Thread { thread, trace } => {
                let roots = threads.entry(thread).or_default();
                (roots.object, roots.trace) = (Some(node).filter(|&node| node != NULL), trace);
            }
            _ if node == NULL => {}
            RootKind::Local { thread, frame } => {
                threads.entry(thread).or_default().locals.entry(frame).or_default().push(node)
            }
            RootKind::StickyClass => top.push(node),
            RootKind::JniGlobal => others.entry("JNI global reference").or_default().push(node),
            RootKind::Monitor => others.entry("locked monitor").or_default().push(node),
            RootKind::Unknown => others.entry("root inside the JVM").or_default().push(node),
        }
    }
    top.retain(|&node| node != NULL);
    let names = threads.values().map(|thread| graph.field(thread.object?, "java.lang.Thread", "name"));
    let names = dump.texts(graph, &Vec::from_iter(names))?;

    let is_virtual =
        |thread: u32| &*graph.vocabulary.class_name(graph.shape(thread).class) == "java.lang.VirtualThread";
    dump.lacks_virtual_threads = graph.shapes.iter().any(|shape| shape.family == Family::StackChunk)
        && !threads.values().filter_map(|thread| thread.object).any(is_virtual);

    let mut nodes = RootNodes { graph, shapes: HashMap::default() };
    for (thread, name) in threads.into_values().zip(names) {
        let mut held = Vec::from_iter(thread.object);
        for (frame, locals) in thread.locals {
            let method = frame.and_then(|index| frame_name(metadata, thread.trace, index));
            let target = Target::Frame(method.as_deref().unwrap_or("native code").into());
            held.push(nodes.add(Family::TransientRoot, target, locals));
        }
        let node = nodes.add(Family::Root, Target::Thread(pool_name(&name).into()), held);
        nodes.graph.thread_names.insert(node, name.into());
        top.push(node);
    }
    for (heading, held) in others {
        top.push(nodes.add(Family::TransientRoot, Target::Heading(heading), held));
    }
    if dump.flaw.is_some() || dump.lacks_virtual_threads {
        let held = orphans(nodes.graph, &top);
        top.push(nodes.add(Family::TransientRoot, Target::Heading("holder that the dump lacks"), held));
    }
    nodes.graph.root = nodes.add(Family::Root, Target::Heading("GC roots"), top);
    Ok(())
}
