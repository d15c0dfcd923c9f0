//! The call tree in the form that the page reads.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::call_tree::{Calls, Mode};
use jvmprof_analysis::shaped::Name;
use jvmprof_model::{Execution, Labels};
use serde_json::{Value, json};

use super::page::Columns;

/// The kind that decides a frame's colour, and the words that describe the frame.
fn describe(mode: Mode) -> Value {
    let compiler = |tier| if tier == 4 { "C2".into() } else { format!("C1, tier {tier}") };
    let (kind, words): (_, String) = match mode {
        Mode::Java(Execution::Unknown) => ("java", "Java".into()),
        Mode::Java(Execution::Interpreted) => ("interpreted", "interpreted".into()),
        Mode::Java(Execution::Compiled { tier: 0 }) => ("native", "native method".into()),
        Mode::Java(Execution::Compiled { tier }) => (if tier == 4 { "c2" } else { "c1" }, compiler(tier)),
        Mode::Java(Execution::Inlined { tier }) => ("inlined", format!("inlined by {}", compiler(tier))),
        Mode::Java(Execution::CompiledByC1) => ("c1", "C1".into()),
        Mode::Java(Execution::CompiledAtAnyTier) => ("compiled", "compiled".into()),
        Mode::Java(Execution::InlinedAtAnyTier) => ("inlined", "inlined".into()),
        Mode::Kernel => ("kernel", "kernel".into()),
        Mode::Class => ("other", "class".into()),
        Mode::NoCode => ("other", "no code".into()),
        Mode::Vm => ("vm", "VM".into()),
        Mode::Native => ("native", "native".into()),
        Mode::Thread => ("other", "thread".into()),
        Mode::Group => ("other", "label".into()),
    };
    json!({ "kind": kind, "words": words })
}

/// Returns the tree's JSON, whose long lists of numbers go into `columns`.
pub(super) fn encode(calls: &Calls, columns: &mut Columns) -> Value {
    let (nodes, shaped) = (calls.tree.nodes(), &calls.shaped);
    let distances = (0..nodes.len()).map(|index| (index as u32).wrapping_sub(nodes[index].parent).into());
    let mut labels = IndexSet::<_, RandomState>::default();
    let of_set = |&set| -> Vec<_> {
        let pairs = shaped.profile.labels(set).into_iter().flat_map(Labels::iter);
        pairs.map(|pair| labels.insert_full(pair).0).collect()
    };
    let label_sets: Vec<_> = calls.label_sets.iter().map(of_set).collect();
    json!({
        "labels": labels.iter().collect::<Vec<_>>(),
        "labelSets": label_sets,
        "names": (0..shaped.name_count() as Name).map(|name| shaped.text(name)).collect::<Vec<_>>(),
        "modes": calls.modes.iter().copied().map(describe).collect::<Vec<_>>(),
        "threads": calls.threads.iter().collect::<Vec<_>>(),
        "placeNames": columns.add(calls.places.iter().map(|place| place.0.into())),
        "placeLines": columns.add(calls.places.iter().map(|place| place.1.into())),
        "placeModes": columns.add(calls.places.iter().map(|place| place.2 as u64)),
        "parentDistances": columns.add(distances),
        "nodePlaces": columns.add(nodes.iter().map(|node| node.value.into())),
    })
}
