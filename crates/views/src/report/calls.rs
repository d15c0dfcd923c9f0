//! The call tree in the form that the page reads.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::application::{Application, CalleeRole, CodeOwner, callee_roles};
use jvmprof_analysis::call_tree::{CallTree, FrameMode};
use jvmprof_analysis::named_stacks::{NameId, NamedStacks};
use jvmprof_model::{Execution, Labels, MethodKind, frame_format};
use jvmprof_options::ViewOptions;
use serde_json::{Value, json};

use super::page::Columns;
use crate::summary::PARTS;

/// What a frame's name stands for. `NameRole` in `report/src/data.ts` has the same values.
enum NameRole {
    /// A thread, or the labels that stacks are grouped by.
    Grouping,
    Application,
    /// A Java method of the JDK or of a library.
    Library,
    Native,
    Class,
    /// A kernel function, a stub or a placeholder.
    Other,
}

fn role_of(named: &NamedStacks, name: NameId, application: &Application) -> NameRole {
    let Some((method, _)) = named.frame(name) else { return NameRole::Grouping };
    match (application.owner(method), method.kind) {
        (Some(CodeOwner::Application), _) => NameRole::Application,
        (Some(CodeOwner::Library | CodeOwner::Jdk), _) => NameRole::Library,
        (_, MethodKind::Native | MethodKind::Mangled) => NameRole::Native,
        (_, MethodKind::Class) => NameRole::Class,
        _ => NameRole::Other,
    }
}

/// The summary's name for each frame whose name differs from that, by a line number or a hidden class's address.
fn summary_names(named: &NamedStacks, options: &ViewOptions) -> BTreeMap<NameId, String> {
    let options = ViewOptions { lines: false, normalize: true, ..options.clone() };
    let differing = |name| {
        let (method, frame) = named.frame(name)?;
        Some((name, frame_format::frame(method, frame, &options)))
            .filter(|(_, text)| text != named.text(name))
    };
    (0..named.name_count() as NameId).filter_map(differing).collect()
}

/// The kind that decides a frame's colour, and the words that describe the frame.
fn describe(mode: FrameMode) -> Value {
    let compiler = |tier| if tier == 4 { "C2".into() } else { format!("C1, tier {tier}") };
    let (kind, words): (_, String) = match mode {
        FrameMode::Java(Execution::Unknown) => ("java", "Java".into()),
        FrameMode::Java(Execution::Interpreted) => ("interpreted", "interpreted".into()),
        FrameMode::Java(Execution::Compiled { tier: 0 }) => ("native", "native method".into()),
        FrameMode::Java(Execution::Compiled { tier }) => {
            (if tier == 4 { "c2" } else { "c1" }, compiler(tier))
        }
        FrameMode::Java(Execution::Inlined { tier }) => ("inlined", format!("inlined by {}", compiler(tier))),
        FrameMode::Java(Execution::CompiledByC1) => ("c1", "C1".into()),
        FrameMode::Java(Execution::CompiledAtAnyTier) => ("compiled", "compiled".into()),
        FrameMode::Java(Execution::InlinedAtAnyTier) => ("inlined", "inlined".into()),
        FrameMode::Kernel => ("kernel", "kernel".into()),
        FrameMode::Class => ("other", "class".into()),
        FrameMode::NoCode => ("other", "placeholder".into()),
        FrameMode::Vm => ("vm", "JVM".into()),
        FrameMode::Native => ("native", "native".into()),
        FrameMode::Thread => ("other", "thread".into()),
        FrameMode::Group => ("other", "label".into()),
        FrameMode::Cause => ("other", "cause".into()),
    };
    json!({ "kind": kind, "words": words })
}

/// Returns the tree's JSON, whose long lists of numbers go into `columns`.
pub(super) fn encode(
    calls: &CallTree,
    application: &Application,
    options: &ViewOptions,
    columns: &mut Columns,
) -> Value {
    let (nodes, named) = (calls.tree.nodes(), &calls.named);
    let distances = (0..nodes.len()).map(|index| (index as u32).wrapping_sub(nodes[index].parent).into());
    let mut labels = IndexSet::<_, RandomState>::default();
    let of_set = |&set| -> Vec<_> {
        let pairs = named.profile.labels(set).into_iter().flat_map(Labels::iter);
        pairs.map(|pair| labels.insert_full(pair).0).collect()
    };
    let label_sets: Vec<_> = calls.label_sets.iter().map(of_set).collect();
    let roles = (0..named.name_count() as NameId).map(|name| role_of(named, name, application) as u64);
    let by_method = callee_roles(named.profile);
    let callee_role = |name| {
        named.frame(name).map_or(CalleeRole::Skipped, |(_, frame)| by_method[frame.method.0 as usize]) as u64
    };
    json!({
        "nameRoles": columns.add(roles),
        "calleeRoles": columns.add((0..named.name_count() as NameId).map(callee_role)),
        "summaryNames": summary_names(named, options),
        "parts": calls.parts.iter().collect::<Vec<_>>(),
        "partTitles": PARTS,
        "labels": labels.iter().collect::<Vec<_>>(),
        "labelSets": label_sets,
        "names": (0..named.name_count() as NameId).map(|name| named.text(name)).collect::<Vec<_>>(),
        "modes": calls.modes.iter().copied().map(describe).collect::<Vec<_>>(),
        "threads": calls.threads.iter().collect::<Vec<_>>(),
        "placeNames": columns.add(calls.locations.iter().map(|location| location.0.into())),
        "placeLines": columns.add(calls.locations.iter().map(|location| location.1.into())),
        "placeModes": columns.add(calls.locations.iter().map(|location| location.2 as u64)),
        "parentDistances": columns.add(distances),
        "nodePlaces": columns.add(nodes.iter().map(|node| node.value.into())),
    })
}
