//! The wording of annotated code, which the text and the HTML report share.

use jvmprof_analysis::code::{
    Annotation, CompilationListing, InliningDecision, Loop, Mark, Place, ScopeListing, Vectorisation, Version,
};
use jvmprof_model::code::Omission;
use jvmprof_model::jit::{Compiler, Decision};

use crate::names::without_package;
use crate::summary::APPROXIMATE_LINES;
use crate::units::{grouped, percent};

pub const SKID: &str =
    "A sample usually lands just after the slow instruction, and on some processors on it.";
const MAX_NAMED: usize = 3;

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn some_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let others = names.len().saturating_sub(MAX_NAMED);
    let named = names.take(MAX_NAMED).map(without_package).collect::<Vec<_>>().join(", ");
    if others > 0 { format!("{named} and {others} more") } else { named }
}

pub fn place(Place { method, lines }: &Place) -> String {
    let method = without_package(method);
    match *lines {
        Some([first, last]) if first == last => format!("{method}:{first}"),
        Some([first, last]) => format!("{method}:{first}-{last}"),
        None => method.into(),
    }
}

pub fn scope(scope: &ScopeListing) -> String {
    place(&Place { method: scope.method.clone(), lines: scope.line.map(|line| [line; 2]) })
}

/// A scope's line, and the calls through which it is inlined.
pub fn inlining_chain(listing: &CompilationListing, scope: usize) -> String {
    listing.chain(scope).map(self::scope).collect::<Vec<_>>().join(", inlined at ")
}

pub fn compilation(listing: &CompilationListing) -> String {
    let compiler = match listing.tier {
        0 => "native wrapper".into(),
        tier => format!("{} tier {tier}", Compiler::of_tier(tier).name()),
    };
    let osr = listing.osr_bci.map_or(String::new(), |bci| format!(", OSR at bci {bci}"));
    format!("{compiler}{osr}, compilation {}", listing.id)
}

pub fn version(annotation: &Annotation, version: &Version) -> String {
    match version.compilation.map(|index| &annotation.compilations[index]) {
        None => "interpreted".into(),
        Some(caller) if version.is_inlined => {
            format!("inlined into {} ({})", without_package(&caller.method), compilation(caller))
        }
        Some(own) => compilation(own),
    }
}

fn vector_width(bits: Option<u16>) -> String {
    bits.map_or("SVE".into(), |bits| format!("{bits}-bit"))
}

pub fn mark(mark: &Mark) -> String {
    let with =
        |text: &str, detail: Option<&str>| detail.map_or(text.into(), |detail| format!("{text}: {detail}"));
    match mark {
        Mark::Vector { bits } => format!("{} vector", vector_width(*bits)),
        Mark::Call { callee, reason } => {
            with(&format!("{} is not inlined", without_package(callee)), reason.as_deref())
        }
        Mark::Runtime { name } => format!("runtime: {name}"),
        Mark::UncommonTrap { reason } => with("uncommon trap", reason.as_deref()),
        Mark::Check { reason } => with("check", reason.as_deref()),
        Mark::SafepointPoll => "safepoint poll".into(),
        Mark::Allocation { stub: None } => "allocation in the TLAB".into(),
        Mark::Allocation { stub: Some(_) } => "allocation, slow path".into(),
    }
}

pub fn decision(InliningDecision { callee, decision, reason, .. }: &InliningDecision) -> String {
    let verdict = match decision {
        Decision::Inlined => "inlined",
        Decision::Intrinsic => "an intrinsic",
        Decision::Refused => "not inlined",
    };
    format!("{} is {verdict}{}{reason}", without_package(callee), if reason.is_empty() { "" } else { ": " })
}

/// What the code of a loop shows. A range check that throws without a trap cannot be told from other branches.
pub fn loop_findings(it: &Loop) -> String {
    let width = vector_width(it.vector_bits);
    let findings = [
        Some(counted(it.instructions as u64, "instruction")),
        (it.inner_loops > 0).then(|| format!("around {}", counted(it.inner_loops as u64, "inner loop"))),
        Some(match it.vectorisation {
            Vectorisation::Full => format!("vectorised ({width})"),
            Vectorisation::Partial => format!("some {width} vector instructions"),
            Vectorisation::None => "not vectorised".into(),
        }),
        Some(match it.calls.len() {
            0 => "no Java calls".into(),
            _ => format!("calls {}", some_names(it.calls.iter().map(|callee| &**callee))),
        }),
        Some(match it.range_checks {
            0 => "no range check trap".into(),
            count => counted(count as u64, "range check"),
        }),
        (it.other_checks > 0).then(|| counted(it.other_checks as u64, "other check")),
        it.has_safepoint_poll.then(|| "a safepoint poll".into()),
        it.allocates.then(|| "allocates".into()),
    ];
    findings.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The line above a loop.
pub fn loop_heading(index: usize, it: &Loop, total: u64) -> String {
    format!(
        "Loop {} in {}, {}: {}",
        index + 1,
        place(&it.place),
        percent(it.samples, total),
        loop_findings(it)
    )
}

/// Says which samples are in no listing, and what limits the accuracy of the rest.
pub fn notes(annotation: &Annotation) -> Vec<String> {
    let share =
        |samples| format!("{} of the samples ({})", percent(samples, annotation.samples), grouped(samples));
    let mut notes: Vec<_> = annotation
        .flaws
        .iter()
        .map(|flaw| format!("The recording is incomplete, so code may be missing. {flaw}."))
        .collect();
    if let outside @ 1.. = annotation.samples_outside_java {
        notes.push(format!("{} have no Java frame, as in GC and compiler threads.", share(outside)));
    }
    for (reason, why) in [
        (Some(Omission::Memlimit), "was not saved, because hotter code took the room that memlimit leaves"),
        (Some(Omission::Freed), "the JVM freed before it could be saved"),
        (None, "the recording lacks"),
    ] {
        let omitted = annotation.omitted.iter().filter(|omitted| omitted.reason == reason);
        let names: Vec<_> = omitted.clone().filter_map(|omitted| omitted.method.as_deref()).collect();
        if let samples @ 1.. = omitted.fold(0, |sum, omitted| omitted.samples.saturating_add(sum)) {
            let names =
                if names.is_empty() { String::new() } else { format!(": {}", some_names(names.into_iter())) };
            notes.push(format!("{} are in code that {why}{names}.", share(samples)));
        }
    }
    if let count @ 1.. = annotation.unlisted.compilations {
        notes.push(format!(
            "{} are in {} too cold to be listed; jvmprof annotate --method shows any of them.",
            share(annotation.unlisted.samples),
            counted(count, "compilation")
        ));
    }
    notes.extend(annotation.has_approximate_lines.then(|| APPROXIMATE_LINES.into()));
    notes
}
