//! What `jvmprof heap --json` prints.

use jvmprof_analysis::heap::{HeapSummary, LoaderLeak, Step, Suspect, Total, Waste};
use serde_json::{Value, json};

use super::paths::Names;

const EXACT: Names = Names::Exact;

fn suspect(suspect: &Suspect) -> Value {
    let contents =
        suspect.contents.iter().map(|(class, shallow)| json!({ "class": class, "shallow": shallow }));
    json!({
        "class": suspect.class,
        "count": suspect.count,
        "retained": suspect.retained,
        "growth": suspect.growth,
        "held_by": EXACT.holder(&suspect.path),
        "path": EXACT.steps(&suspect.path),
        "shared": suspect.is_shared,
        "contents": contents.collect::<Value>(),
        "allocated_at": suspect.allocated_at.as_ref().map_or(&[][..], |found| &found.sites),
        "allocated_at_is_certain": suspect.allocated_at.as_ref().map(|found| found.is_certain),
    })
}

fn loader_leak(
    LoaderLeak { class, count, closed, classes, duplicate_class, retained, path }: &LoaderLeak,
) -> Value {
    json!({
        "class": class, "count": count, "closed": closed, "classes": classes, "duplicate_class": duplicate_class,
        "retained": retained, "held_by": EXACT.holder(path), "path": EXACT.steps(path),
    })
}

fn held(step: &Step, Total { count, bytes }: Total) -> Value {
    json!({ "held_by": EXACT.step(step), "count": count, "bytes": bytes })
}

fn waste(Waste { kind, total, holders }: &Waste) -> Value {
    let holders: Value = holders.iter().map(|(step, total)| held(step, *total)).collect();
    json!({ "kind": kind, "count": total.count, "bytes": total.bytes, "holders": holders })
}

pub fn json(summary: &HeapSummary) -> Value {
    json!({
        "totals": summary.totals,
        "base": summary.base,
        "selection": summary.selection,
        "flaws": summary.flaws,
        "suspects": summary.suspects.iter().map(suspect).collect::<Value>(),
        "classes": summary.classes,
        "class_loaders": summary.class_loaders.iter().map(loader_leak).collect::<Value>(),
        "thread_locals": summary.thread_locals.iter().map(|row| held(&row.step, row.total)).collect::<Value>(),
        "waste": summary.waste.iter().map(waste).collect::<Value>(),
        "duplicate_strings": summary.duplicate_values,
    })
}
