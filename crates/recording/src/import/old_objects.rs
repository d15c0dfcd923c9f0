//! Imports the JDK's `jdk.OldObjectSample` events as live objects.
//!
//! The JDK picks these objects evenly from the bytes that are allocated, but does not say how many bytes each stands
//! for. So they are counted, not weighed. An object's reference chain becomes frames at the root of its stack, and the
//! field that holds it a label.

use std::collections::BTreeSet;

use jvmprof_jfr::read::{Chunk, Object};
use jvmprof_model::{
    Accounting, Event, Labels, LabelsId, Metric, Payload, Sample, SampleKind, Sink, Unit, is_jdk_class,
};

use super::constants::{Constants, class_name};
use super::selection::Selection;
use super::time::to_duration;

const KIND: SampleKind = SampleKind::Live;
const LABEL: &str = "holder";
/// The JDK keeps the first and the last hundred references of a chain.
const MAX_REFERENCES: usize = 256;
const STATIC: i64 = 8;

/// The fields that lead to an object, from the last static field or else from the GC root on. The JDK's own instance
/// fields are left out, since they are mostly the insides of collections.
fn holders(event: Object) -> Vec<String> {
    let mut reference = event.get("object").object().and_then(|object| object.get("referrer").object());
    let mut chain = Vec::new();
    for _ in 0..MAX_REFERENCES {
        let Some((link, referrer)) = reference.and_then(|link| Some((link, link.get("object").object()?)))
        else {
            break;
        };
        reference = referrer.get("referrer").object();
        let Some(field) = link.get("field").object() else { continue };
        let name = field.text("name").unwrap_or_default();
        if field.integer("modifiers").unwrap_or(0) & STATIC != 0 {
            let class = referrer.text("description").unwrap_or_default();
            chain.push(format!("static {}.{name}", class.trim_start_matches("Class Name: ")));
            return in_order(chain);
        }
        let class = referrer.get("type").object().map(class_name).filter(|class| !is_jdk_class(class));
        chain.extend(class.map(|class| format!("{}.{name}", class.replace('/', "."))));
    }
    chain.extend(event.get("root").object().map(|root| {
        let words = ["type", "description"].into_iter().filter_map(|field| root.text(field));
        Vec::from_iter(words).join(", ")
    }));
    in_order(chain)
}

fn in_order(mut chain: Vec<String>) -> Vec<String> {
    chain.dedup();
    chain.reverse();
    chain
}

/// Returns how many such events the chunk has. The JDK writes all of them again at each dump, so the last set counts.
pub(super) fn import(
    chunk: &Chunk,
    selection: &Selection,
    label_keys: &mut BTreeSet<String>,
    sink: &mut impl Sink,
) -> u64 {
    let Some(kind) = chunk.types().iter().find(|kind| kind.name == "jdk.OldObjectSample") else { return 0 };
    let events: Vec<_> =
        chunk.events().map(|event| event.fields).filter(|event| event.kind.index == kind.index).collect();
    let times = events.iter().filter_map(|event| event.time("startTime"));
    let last = times.filter(|time| selection.window.contains(time)).max();
    let Some(last) = last.filter(|_| selection.wants_snapshots_of(KIND)) else { return events.len() as u64 };
    let (time, mut constants, mut accounting) =
        (to_duration(last), Constants::of(chunk, false), Accounting::default());
    sink.accept(Event::Metric(&Metric { unit: Unit::Counts, ..Metric::of(KIND, 1) }));
    sink.accept(Event::Snapshot(time, KIND));
    for &event in events.iter().filter(|event| event.time("startTime") == Some(last)) {
        let chain = holders(event);
        let labels: Labels = chain.last().map(|holder| (LABEL, &**holder)).into_iter().collect();
        label_keys.extend(labels.iter().map(|(key, _)| key.into()));
        if !labels.match_all(&selection.labels) {
            continue;
        }
        let stack = constants.stack_under(
            chunk,
            event,
            chain.iter().map(|holder| format!("[held by {holder}]")),
            sink,
        );
        let class = constants
            .class(event.get("object").object().and_then(|object| object.get("type").object()), sink);
        let thread = constants.thread(event.get("eventThread").object(), false, sink);
        let size = event.integer("objectSize").unwrap_or(0).max(0) as u64;
        let payload =
            Payload::Live { class, size, allocated: to_duration(event.time("allocationTime").unwrap_or(0)) };
        sink.accept(Event::Labels(LabelsId(1), &labels));
        let labels = (!labels.is_empty()).then_some(LabelsId(1));
        sink.accept(Event::Sample(Sample {
            time,
            thread,
            stack: stack.id,
            labels,
            weight: 1,
            count: 1,
            payload,
            site: None,
        }));
        accounting += Accounting {
            recorded: 1,
            weight: 1,
            failed_walks: stack.is_broken.into(),
            ..Accounting::default()
        };
    }
    sink.accept(Event::Accounting(time, KIND, accounting));
    events.len() as u64
}
