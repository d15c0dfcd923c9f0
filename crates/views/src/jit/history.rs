//! What happened to each chosen method, as text.

use std::io::{self, Write};

use jvmprof_analysis::jit::{CompilationEntry, Findings, Step};
use jvmprof_model::jit::{Decision, Source, without_descriptor};
use jvmprof_model::printable;

use super::overview::write_notes;
use super::phrases;
use crate::units::{bytes, time};

fn compilation(entry: &CompilationEntry) -> String {
    let counted = |count: u32, what| {
        (count > 0).then(|| format!("{count} {what}{} eliminated", if count == 1 { "" } else { "s" }))
    };
    let span = |nanos| if nanos > 0 { time(nanos as f64) } else { "under 1 ms".into() };
    let parts = [
        Some(format!("#{} at {}", entry.id, phrases::tier(entry.tier, entry.osr))),
        entry.wait_ns.map(|wait| format!("queued for {}", span(wait))),
        entry.duration_ns.map(|duration| format!("compiled in {}", span(duration))),
        entry.code_size.filter(|&size| size > 0).map(|size| format!("{} of code", bytes(size as f64))),
        entry.failure.map(|failure| format!("failed: {}", printable(failure))),
        counted(entry.eliminated_allocations, "allocation"),
        counted(entry.eliminated_locks, "lock"),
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

fn write_run(run: &Findings, pattern: &str, out: &mut impl Write) -> io::Result<()> {
    write_notes(run, out)?;
    let methods = run.histories();
    if methods.is_empty() {
        return writeln!(
            out,
            "\nNo compiled or sampled method has '{}' in its name. Try a shorter part of the name; * stands for any text.",
            printable(pattern)
        );
    }
    for (method, history) in methods {
        writeln!(out, "\n{}", printable(method))?;
        for &(time, step) in &history.steps {
            let text = match step {
                Step::Compilation(entry) => compilation(entry),
                Step::Deopt { first, count, last_ns } => phrases::repeated_deopt(first, count, last_ns),
            };
            writeln!(out, "{:>8.3} s  {text}", time as f64 / 1e9)?;
        }
        if history.steps.is_empty() {
            writeln!(out, "  no compilation is recorded, though the method may be inlined into its callers")?;
        }
        if history.below_highest_ns > 0 {
            writeln!(out, "  CPU time below tier 4: {}", time(history.below_highest_ns as f64))?;
        }
    }
    if run.source == Some(Source::Agent) {
        writeln!(
            out,
            "\nTo see inlining and the reasons for deoptimisations, run with -XX:+UnlockDiagnosticVMOptions \
             -XX:+LogCompilation, and read that log."
        )?;
    }
    Ok(())
}

pub fn write_histories(runs: &[Findings], pattern: &str, out: &mut impl Write) -> io::Result<()> {
    runs.iter().enumerate().try_for_each(|(index, run)| {
        write!(out, "{}", if index > 0 { "\n" } else { "" })?;
        write_run(run, pattern, out)
    })
}
