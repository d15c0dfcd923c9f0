//! Regroups samples by method and bytecode, over the interpreter and all compilations.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;
use jvmprof_analysis::code::{Bytecode, InliningDecision, MethodListing, Version};
use jvmprof_model::code::MethodKey;
use jvmprof_model::jit::Text;

use crate::catalogue::{Catalogue, KnownMethod};
use crate::compilation::Listed;

/// A method's source starts this many lines before its first bytecode, for its signature, and ends one line after its last.
const LINES_BEFORE: u16 = 2;
/// A constructor's lines can span its whole class. Lines that are further than this from any bytecode are left out.
const MAX_LINES_BETWEEN: u16 = 20;

/// The samples at each bytecode index, or at each line.
pub type Counts = BTreeMap<u16, u64>;

pub fn add(counts: &mut Counts, position: u16, samples: u64) {
    let count = counts.entry(position).or_default();
    *count = count.saturating_add(samples);
}

fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// A method's part in one compilation.
#[derive(Default)]
struct Part {
    counts: Counts,
    inlining: Vec<InliningDecision>,
}

/// A sample counts for each method in its inlining chain. A recursive method has it once, at its innermost frame.
fn parts_of(Listed { listing, scope_methods, decisions }: &Listed) -> BTreeMap<MethodKey, Part> {
    let mut parts = BTreeMap::<MethodKey, Part>::new();
    let mut frames = HashSet::default();
    for (index, (scope, &method)) in listing.scopes.iter().zip(scope_methods).enumerate() {
        let inlining = &mut parts.entry(method).or_default().inlining;
        if frames.insert((scope.caller, method)) {
            inlining.extend(decisions.in_frame_of(index).cloned());
        }
    }
    for instruction in listing.instructions.iter().filter(|instruction| instruction.samples > 0) {
        let mut seen = HashSet::default();
        for scope in std::iter::successors(instruction.scope, |&scope| listing.scopes[scope].caller) {
            if let Some(part) =
                parts.get_mut(&scope_methods[scope]).filter(|_| seen.insert(scope_methods[scope]))
            {
                add(&mut part.counts, listing.scopes[scope].bci, instruction.samples);
            }
        }
    }
    parts
}

fn version(method: &KnownMethod, compilation: Option<usize>, is_inlined: bool, part: Part) -> Version {
    let (Part { counts, mut inlining }, mut by_line) = (part, Counts::new());
    for (&bci, &samples) in &counts {
        method.line_at(bci).into_iter().for_each(|line| add(&mut by_line, line, samples));
    }
    inlining.sort_by(|a, b| (a.bci, &a.callee, &a.reason).cmp(&(b.bci, &b.callee, &b.reason)));
    inlining.dedup();
    let (samples, by_line) = (sum(counts.values().copied()), by_line.into_iter().collect());
    Version { compilation, is_inlined, samples, inlining, by_bci: counts.into_iter().collect(), by_line }
}

fn source_of(method: &KnownMethod) -> Vec<(u16, Text)> {
    let mut lines: Vec<_> = method.code.iter().flat_map(|code| &code.lines).map(|&(_, line)| line).collect();
    lines.sort_unstable();
    let runs = lines.chunk_by(|a, b| b - a <= MAX_LINES_BETWEEN);
    let shown =
        runs.flat_map(|run| run[0].saturating_sub(LINES_BEFORE)..=run[run.len() - 1].saturating_add(1));
    shown.filter_map(|line| Some((line, method.source_line(line)?.clone()))).collect()
}

fn list(method: &KnownMethod, mut versions: Vec<Version>) -> MethodListing {
    versions.sort_by_key(|version| Reverse(version.samples));
    let [mut all, mut interpreted] = [Counts::new(), Counts::new()];
    for version in &versions {
        for &(bci, samples) in &version.by_bci {
            add(&mut all, bci, samples);
            add(&mut interpreted, bci, if version.compilation.is_none() { samples } else { 0 });
        }
    }
    let bytecode = |(bci, text): &(u16, Text)| {
        let [samples, interpreted_samples] = [&all, &interpreted].map(|it| it.get(bci).copied().unwrap_or(0));
        Bytecode { bci: *bci, line: method.line_at(*bci), text: text.clone(), samples, interpreted_samples }
    };
    MethodListing {
        method: method.name.clone(),
        descriptor: method.code.map(|code| code.method.signature.clone()).unwrap_or_default(),
        source_file: method.code.map(|code| code.source_file.clone()).unwrap_or_default(),
        samples: sum(versions.iter().map(|version| version.samples)),
        versions,
        bytecode: method.bytecode.iter().map(bytecode).collect(),
        source: source_of(method),
    }
}

/// Lists the methods for which `is_listed` holds, given their samples. The hottest comes first.
pub fn list_methods(
    compilations: &[Listed],
    interpreted: BTreeMap<MethodKey, Counts>,
    is_listed: impl Fn(MethodKey, u64) -> bool,
    catalogue: &mut Catalogue,
) -> Vec<(MethodKey, MethodListing)> {
    let mut versions = BTreeMap::<MethodKey, Vec<Version>>::new();
    for (index, listed) in compilations.iter().enumerate() {
        for (key, part) in parts_of(listed) {
            let is_inlined = key != listed.scope_methods[0];
            versions.entry(key).or_default().push(version(
                &catalogue.get(key),
                Some(index),
                is_inlined,
                part,
            ));
        }
    }
    for (key, counts) in interpreted {
        let part = Part { counts, inlining: Vec::new() };
        versions.entry(key).or_default().push(version(&catalogue.get(key), None, false, part));
    }
    versions.retain(|&key, versions| is_listed(key, sum(versions.iter().map(|version| version.samples))));
    let mut methods: Vec<_> =
        versions.into_iter().map(|(key, it)| (key, list(&catalogue.get(key), it))).collect();
    methods.sort_by(|(_, a), (_, b)| (b.samples, &a.method).cmp(&(a.samples, &b.method)));
    methods
}
