//! The listings of the three panes, in the form that the page reads. `report/src/code/data.ts` describes it.

use jvmprof_analysis::code::{Annotation, CompilationListing, Instruction, MethodListing, Version};
use serde_json::{Value, json};

use crate::code::phrases;

fn compilation(listing: &CompilationListing, total: u64) -> Value {
    let start = listing.instructions.first().map_or(0, |first| first.address);
    let row = |it: &Instruction| {
        let label = it.label.map_or(String::new(), |label| format!("L{label}:"));
        let mark = it.mark.as_ref().map(phrases::mark).unwrap_or_default();
        json!([
            it.address.wrapping_sub(start),
            label,
            it.text,
            mark,
            it.samples,
            it.scope,
            it.loop_index,
            it.is_cold
        ])
    };
    let scopes = listing.scopes.iter().map(|it| json!([it.caller, it.listing, it.bci, phrases::scope(it)]));
    let loops = listing
        .loops
        .iter()
        .enumerate()
        .map(|(index, it)| json!([it.depth, phrases::loop_heading(index, it, total)]));
    json!({
        "scopes": scopes.collect::<Vec<_>>(),
        "loops": loops.collect::<Vec<_>>(),
        "instructions": listing.instructions.iter().map(row).collect::<Vec<_>>(),
    })
}

fn method(annotation: &Annotation, listing: &MethodListing) -> Value {
    let version = |it: &Version| {
        json!({
            "title": phrases::version(annotation, it),
            "compilation": it.compilation,
            "isInlined": it.is_inlined,
            "samples": it.samples,
            "byBci": it.by_bci,
            "byLine": it.by_line,
            "decisions": it.inlining.iter().map(|it| (it.bci, phrases::decision(it))).collect::<Vec<_>>(),
        })
    };
    json!({
        "name": listing.method,
        "descriptor": listing.descriptor,
        "file": listing.source_file,
        "source": listing.source,
        "bytecode": listing.bytecode.iter().map(|it| (it.bci, it.line, &it.text)).collect::<Vec<_>>(),
        "versions": listing.versions.iter().map(version).collect::<Vec<_>>(),
    })
}

/// The method of the hottest region or, if a pattern has left that out, the hottest method.
pub fn opening_method(annotation: &Annotation) -> Option<&str> {
    let of_region = annotation.regions.first().map(|region| &region.place.method);
    let listed = || annotation.methods.iter().map(|listing| &listing.method);
    listed().find(|&method| Some(method) == of_region).or(listed().next()).map(|method| &**method)
}

pub fn encode(annotation: &Annotation) -> Value {
    json!({
        "event": annotation.event,
        "samples": annotation.samples,
        "skid": phrases::SKID,
        "notes": phrases::notes(annotation),
        "methods": annotation.methods.iter().map(|it| method(annotation, it)).collect::<Vec<_>>(),
        "compilations": annotation.compilations.iter().map(|it| compilation(it, annotation.samples)).collect::<Vec<_>>(),
    })
}
