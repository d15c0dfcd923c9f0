//! Turns the merged dominator tree into a profile, in which a holder is a frame and an object is a sample.

use std::cmp::Reverse;
use std::time::Duration;

use jvmprof_analysis::heap::{HeapSummary, HolderNode};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::{
    Accounting, Event, Frame, Method, MethodId, MethodKind, Metric, Payload, Sample, SampleKind, Sink, Stack,
    StackId, ThreadId,
};

use super::paths;

const KIND: SampleKind = SampleKind::Live;
/// What a frame takes in the page beside its name, at most.
const PAGE_BYTES_PER_FRAME: usize = 60;

/// At most how many bytes a frame adds to the page, where JSON may escape any punctuation.
fn page_bytes(name: &str) -> usize {
    let size = |byte: u8| if byte.is_ascii_alphanumeric() || b". ".contains(&byte) { 1 } else { 6 };
    PAGE_BYTES_PER_FRAME + name.bytes().map(size).sum::<usize>()
}

/// The names of the largest nodes, as far as they fit in `budget`. A node is never larger than its parent.
fn names_within(tree: &[HolderNode], mut budget: usize) -> Vec<Option<String>> {
    let mut totals: Vec<_> = tree.iter().map(|node| node.own.bytes).collect();
    for (index, node) in tree.iter().enumerate().rev() {
        node.parent.into_iter().for_each(|parent| totals[parent as usize] += totals[index]);
    }
    let (mut order, mut names) = (Vec::from_iter(0..tree.len()), vec![None; tree.len()]);
    order.sort_by_key(|&index| Reverse(totals[index]));
    for index in order {
        let name = paths::frame(&tree[index].step);
        let Some(left) = budget.checked_sub(page_bytes(&name)) else { break };
        (budget, names[index]) = (left, Some(name));
    }
    names
}

/// The nodes that do not fit in `page_budget` bytes of a report count towards their nearest ancestor that does.
pub fn of(summary: &HeapSummary, page_budget: usize) -> Profile {
    let (mut profile, tree) = (Profile::empty(), &summary.tree);
    profile.begin_run(
        Detail::default(),
        &[Metric { name: "heap".into(), ..Metric::of(KIND, 1) }],
        usize::MAX,
    );
    profile.origin.start = Some(Duration::from_millis(summary.totals.time_unix_ms));
    profile.origin.flaws = summary.flaws.clone();
    let names = names_within(tree, page_budget);
    let define = |profile: &mut Profile, index: usize, name: &str| {
        profile.accept(Event::Method(MethodId(index as u32), &Method::bare(MethodKind::Label, name)));
    };
    define(&mut profile, tree.len(), "[smaller holders]");
    let mut accounting = Accounting::default();
    for (index, node) in tree.iter().enumerate() {
        names[index].iter().for_each(|name| define(&mut profile, index, name));
        if node.own.bytes == 0 {
            continue;
        }
        let ancestry = std::iter::successors(Some(index as u32), |&index| tree[index as usize].parent);
        let mut frames: Vec<_> = ancestry.filter(|&index| names[index as usize].is_some()).collect();
        frames.extend(frames.is_empty().then_some(tree.len() as u32));
        let frames = frames.into_iter().map(|index| Frame::of(MethodId(index))).collect();
        profile.accept(Event::Stack(StackId(0), &Stack { frames, truncated: false }));
        // The objects of a sample have one weight, so two samples make up the exact size.
        let (objects, bytes) = (node.own.count.max(1), node.own.bytes);
        for (count, weight) in
            [(objects - bytes % objects, bytes / objects), (bytes % objects, bytes / objects + 1)]
        {
            let (time, thread, stack, payload) =
                (Duration::ZERO, ThreadId(0), StackId(0), Payload::Plain(KIND));
            profile.accept(Event::Sample(Sample {
                time,
                thread,
                stack,
                labels: None,
                weight,
                count,
                payload,
                site: None,
            }));
        }
        accounting += Accounting { recorded: objects, weight: bytes, ..Accounting::default() };
    }
    profile.accept(Event::Accounting(Duration::ZERO, KIND, accounting));
    profile
}
