//! What happened to each chosen method, as text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::screen::write_notes;
use super::{Entry, Findings, SetbackEntry};
use crate::units::{bytes, time};
use jvmprof_model::jit::{Decision, SetbackKind, Source, Text, without_descriptor};
use jvmprof_model::printable;

fn compilation(entry: &Entry) -> String {
    let counted = |count: u32, what| (count > 0).then(|| format!("{count} {what} eliminated"));
    let span = |nanos| if nanos > 0 { time(nanos as f64) } else { "under 1 ms".into() };
    let parts = [
        Some(format!("#{} at {}", entry.id, entry.kind())),
        entry.wait_ns.map(|wait| format!("queued for {}", span(wait))),
        entry.duration_ns.map(|duration| format!("compiled in {}", span(duration))),
        entry.code_size.map(|size| format!("{} of code", bytes(size as f64))),
        entry.failure.map(|failure| format!("no code: {}", printable(failure))),
        counted(entry.eliminated_allocations, "allocation(s)"),
        counted(entry.eliminated_locks, "lock(s)"),
    ];
    let calls = entry.all_calls.iter().map(|call| {
        let verdict = match call.decision {
            Decision::Inlined => "inlined",
            Decision::Intrinsic => "intrinsic",
            Decision::Refused => "NOT inlined",
        };
        let (indent, method) =
            (14 + 2 * usize::from(call.depth), printable(without_descriptor(&call.method)));
        format!("\n{:indent$}@{} {method}: {verdict}, {}", "", call.bci, printable(&call.reason))
    });
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + &calls.collect::<String>()
}

pub(crate) fn setback(entry: &SetbackEntry) -> String {
    let what = match entry.kind {
        SetbackKind::Invalidation => "thrown away",
        SetbackKind::Deoptimisation => "deoptimised",
        SetbackKind::Exclusion => "not compilable",
    };
    let id = entry.id.map_or(String::new(), |id| format!("#{id} "));
    format!(
        "{id}{what}{}",
        entry.reason.as_ref().map_or(String::new(), |reason| format!(": {}", printable(reason)))
    )
}

fn write_run(run: &Findings, pattern: &str, out: &mut impl Write) -> io::Result<()> {
    write_notes(run, out)?;
    let mut methods = BTreeMap::<&Text, Vec<(u64, String)>>::new();
    for entry in &run.compilations {
        methods.entry(entry.method).or_default().push((entry.start_ns, compilation(entry)));
    }
    for (method, entry) in run.setbacks.iter().filter_map(|entry| Some((entry.method.as_ref()?, entry))) {
        methods.entry(method).or_default().push((entry.time_ns, setback(entry)));
    }
    let running = run.tiers.as_ref().map(|tiers| &tiers.methods);
    running.into_iter().flatten().for_each(|(method, _)| _ = methods.entry(method).or_default());
    if methods.is_empty() {
        return writeln!(
            out,
            "\nNo compilation of a method that matches {} is recorded.",
            printable(pattern)
        );
    }
    for (method, mut steps) in methods {
        writeln!(out, "\n{}", printable(method))?;
        steps.sort_by_key(|&(time, _)| time);
        steps.iter().try_for_each(|(time, step)| writeln!(out, "{:>8.3} s  {step}", *time as f64 / 1e9))?;
        if steps.is_empty() {
            writeln!(out, "  no compilation of its own is recorded")?;
        }
        if let Some(running) = running.and_then(|all| all.get(method)).filter(|it| it.below_highest > 0) {
            writeln!(out, "  it ran for {} below tier 4", time(running.below_highest as f64))?;
        }
    }
    if run.source == Some(Source::Agent) {
        writeln!(out, "\nFor inlining and for reasons, give a log of -XX:+LogCompilation.")?;
    }
    Ok(())
}

pub fn write_histories(runs: &[Findings], pattern: &str, out: &mut impl Write) -> io::Result<()> {
    runs.iter().enumerate().try_for_each(|(index, run)| {
        write!(out, "{}", if index > 0 { "\n" } else { "" })?;
        write_run(run, pattern, out)
    })
}
