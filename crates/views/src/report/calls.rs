//! The report's tree of calls, which keeps the line and the tier of each frame.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::page::Columns;
use crate::shaped::{Name, Shaped, View};
use crate::summary::roles;
use jvmprof_analysis::Profile;
use jvmprof_analysis::Trace;
use jvmprof_analysis::tree::{ROOT, Tree};
use jvmprof_model::{Execution, Frame, Labels, Method, MethodKind, frame_format};

/// What decides a frame's colour, and the words for it.
type Mode = (&'static str, String);

pub(super) struct Calls<'a> {
    shaped: Shaped<'a>,
    skip: usize,
    /// Of indices into `places`.
    tree: Tree,
    /// A name, a line, and an index into `modes`.
    places: IndexSet<(Name, u16, usize), RandomState>,
    place_of: HashMap<Frame, u32>,
    modes: IndexSet<Mode, RandomState>,
    /// The first stands for any that is not known.
    threads: IndexSet<String, RandomState>,
    /// The profile's sets of labels. The first is none.
    label_sets: IndexSet<Option<u32>, RandomState>,
}

fn mode_of(method: &Method, execution: Execution) -> Mode {
    let compiler = |tier| if tier == 4 { "C2".into() } else { format!("C1, tier {tier}") };
    let (kind, words) = match (method.kind, execution) {
        (MethodKind::Java, Execution::Unknown) => ("java", "Java"),
        (MethodKind::Java, Execution::Interpreted) => ("interpreted", "interpreted"),
        (MethodKind::Java, Execution::Compiled { tier: 0 }) => ("native", "native method"),
        (MethodKind::Java, Execution::Compiled { tier }) => {
            return (if tier == 4 { "c2" } else { "c1" }, compiler(tier));
        }
        (MethodKind::Java, Execution::Inlined { tier }) => {
            return ("inlined", format!("inlined by {}", compiler(tier)));
        }
        (MethodKind::Java, Execution::CompiledByC1) => ("c1", "C1"),
        (MethodKind::Java, Execution::CompiledAtAnyTier) => ("compiled", "compiled"),
        (MethodKind::Java, Execution::InlinedAtAnyTier) => ("inlined", "inlined"),
        (MethodKind::Kernel, _) => ("kernel", "kernel"),
        (MethodKind::Class, _) => ("other", "class"),
        (MethodKind::Label, _) => ("other", "no code"),
        (kind, _) if kind == MethodKind::Stub || roles::is_of_vm(method) => ("vm", "VM"),
        _ => ("native", "native"),
    };
    (kind, words.into())
}

impl<'a> Calls<'a> {
    pub fn new(profile: &'a Profile, view: View<'a>) -> Self {
        let (tree, places, place_of, modes) = Default::default();
        let (skip, threads) = (view.shape.skip.into(), [String::new()].into_iter().collect());
        Self {
            shaped: Shaped::new(profile, view),
            skip,
            tree,
            places,
            place_of,
            modes,
            threads,
            label_sets: [None].into_iter().collect(),
        }
    }

    fn place(&mut self, name: Name, line: u16, mode: Mode) -> u32 {
        self.places.insert_full((name, line, self.modes.insert_full(mode).0)).0 as u32
    }

    fn place_of(&mut self, frame: Frame) -> u32 {
        self.place_of.get(&frame).copied().unwrap_or_else(|| {
            let (name, mode) =
                (self.shaped.name_of(frame), mode_of(self.shaped.profile.method(frame), frame.execution));
            let place = self.place(name, frame.line, mode);
            *self.place_of.entry(frame).or_insert(place)
        })
    }

    /// Returns the trace's node, where 0 is the root, its thread and its labels. `None` if the filters leave it out.
    pub fn add(&mut self, trace: Trace) -> Option<[u64; 3]> {
        let (shown, profile) = (self.shaped.show(trace)?, self.shaped.profile);
        let mut path: Vec<_> =
            profile.frames(Trace { class: None, ..trace }).map(|frame| self.place_of(frame)).collect();
        path.truncate(path.len().saturating_sub(self.skip));
        path.extend(
            shown
                .thread
                .into_iter()
                .rev()
                .flatten()
                .map(|name| self.place(name, 0, ("other", "thread".into()))),
        );
        path.extend(shown.group.map(|name| self.place(name, 0, ("other", "label".into()))));
        let class = trace.class.map(|class| self.place_of(Frame::of(class)));
        let node = path
            .into_iter()
            .rev()
            .chain(class)
            .try_fold(ROOT, |parent, place| self.tree.child(parent, place, true))?;
        // A virtual thread is one entry, whichever carriers it has run on.
        let thread = profile.thread(trace).and_then(|thread| frame_format::thread(thread).next_back());
        let thread = self.threads.insert_full(thread.unwrap_or_default()).0;
        Some([u64::from(node) + 1, thread as u64, self.label_sets.insert_full(trace.labels).0 as u64])
    }

    /// Each line of Java that occurs, with its name and its class.
    pub fn lines(&self) -> impl Iterator<Item = (Name, &'a str, u16)> {
        let with_lines = self.places.iter().filter(|&&(_, line, _)| line > 0);
        with_lines.filter_map(|&(name, line, _)| Some((name, &*self.shaped.frame(name)?.0.owner, line)))
    }

    pub fn store(&self, columns: &mut Columns) -> Value {
        let nodes = self.tree.nodes();
        let distances = (0..nodes.len()).map(|index| (index as u32).wrapping_sub(nodes[index].parent).into());
        let mut labels = IndexSet::<_, RandomState>::default();
        let of_set = |&set| -> Vec<_> {
            let pairs = self.shaped.profile.labels(set).into_iter().flat_map(Labels::iter);
            pairs.map(|pair| labels.insert_full(pair).0).collect()
        };
        let label_sets: Vec<_> = self.label_sets.iter().map(of_set).collect();
        json!({
            "labels": labels.iter().collect::<Vec<_>>(),
            "labelSets": label_sets,
            "names": (0..self.shaped.name_count() as Name).map(|name| self.shaped.text(name)).collect::<Vec<_>>(),
            "modes": self.modes.iter().map(|(kind, words)| json!({ "kind": kind, "words": words })).collect::<Vec<_>>(),
            "threads": self.threads.iter().collect::<Vec<_>>(),
            "placeNames": columns.add(self.places.iter().map(|place| place.0.into())),
            "placeLines": columns.add(self.places.iter().map(|place| place.1.into())),
            "placeModes": columns.add(self.places.iter().map(|place| place.2 as u64)),
            "parentDistances": columns.add(distances),
            "nodePlaces": columns.add(nodes.iter().map(|node| node.value.into())),
        })
    }
}
