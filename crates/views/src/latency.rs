//! The explanation of slow calls as text, and the sentences that it shares with the HTML report.

use std::fmt::{self, Formatter};

use jvmprof_analysis::CallSite;
use jvmprof_analysis::latency::{
    CallDetail, Cause, CauseKind, Caveat, Latency, OperationLatency, Percentiles,
};
use jvmprof_model::printable;

use crate::names::{describe_application, site};
use crate::units::{grouped, percent, time};

/// The operations that are explained, unless `--top` asks for more. The others get a row each.
const EXPLAINED: usize = 3;
const LISTED: usize = 20;
const SLOWEST: usize = 3;
/// The agent takes no samples at a shorter interval.
const MIN_INTERVAL_MICROS: u64 = 50;

pub const HOW_TO_RECORD_OPERATIONS: &str = "record with -e cpu,wall,lock and --trace Class.method for the method that \
    handles a request; spans of jvmprof.Span, and of OpenTelemetry with jvmprof's extension, need no --trace";

fn nanos(nanos: u64) -> String {
    time(nanos as f64)
}

pub(crate) fn title(kind: CauseKind) -> &'static str {
    match kind {
        CauseKind::Cpu => "CPU",
        CauseKind::Lock => "waiting for a lock",
        CauseKind::Io => "I/O",
        CauseKind::Sleep => "sleep",
        CauseKind::Pool => "waiting for a pool, queue or future",
        CauseKind::Gc => "GC pauses",
        CauseKind::Safepoint => "safepoint pauses other than GC",
        CauseKind::RunQueue => "waiting for a processor (run queue)",
        CauseKind::Throttling => "CPU throttling of the container",
        CauseKind::Unexplained => "unexplained",
    }
}

pub(crate) fn activity(kind: CauseKind, at: &CallSite, holder: Option<&CallSite>) -> String {
    let at = site(at).map_or(String::new(), |site| format!(" in {site}"));
    let holder = holder.and_then(site).map_or(String::new(), |site| format!("; its holder was in {site}"));
    format!("{}{at}{holder}", title(kind))
}

/// The cells of a cause's row: its share of the extra time, its time, and what it is.
pub(crate) fn cause(operation: &OperationLatency, cause: &Cause) -> [String; 3] {
    let holder = CallSite {
        method: cause.holder.clone(),
        line: cause.holder_line,
        callee: cause.holder_callee.clone(),
    };
    let share = percent(cause.extra_ns.min(operation.extra_ns), operation.extra_ns);
    [share, nanos(cause.extra_ns), activity(cause.kind, &cause.site, Some(&holder))]
}

pub(crate) fn distribution(
    Percentiles { count, p50_ns, p90_ns, p99_ns, max_ns, .. }: &Percentiles,
) -> String {
    let [p50, p90, p99, max] = [p50_ns, p90_ns, p99_ns, max_ns].map(|&time| nanos(time));
    format!("{} {}; p50 {p50}, p90 {p90}, p99 {p99}, max {max}", grouped(*count), calls(*count))
}

fn calls(count: u64) -> &'static str {
    if count == 1 { "call" } else { "calls" }
}

/// The sentence that introduces the causes.
pub(crate) fn verdict(operation: &OperationLatency) -> String {
    let (count, from) = (operation.slow_calls, nanos(operation.slow_from_ns));
    if count == 0 {
        return format!("No call took {from} or longer");
    }
    let extra = nanos(operation.extra_ns);
    format!(
        "The {} slow {} ({from} and up) took {extra} longer than typical calls",
        grouped(count),
        calls(count)
    )
}

pub(crate) fn caveat(caveat: Caveat) -> String {
    match caveat {
        Caveat::OnlyRecordedCalls => {
            "The recording has no histogram of this operation, so the figures cover only the recorded calls."
                .into()
        }
        Caveat::NoSlowCallRecorded => {
            "No slow call was recorded; lower the threshold of --trace or --span.".into()
        }
        Caveat::NoTypicalCallRecorded => {
            "No typical call was recorded, so the causes include the work that every call does.".into()
        }
        Caveat::OlderCallsLeftOut => {
            "The causes come from the latest calls alone; choose a shorter time with --from and --to.".into()
        }
        Caveat::FewSamples { samples, better_interval_ns } => {
            let advice = match better_interval_ns / 1000 {
                ..MIN_INTERVAL_MICROS => String::new(),
                micros @ ..1000 => format!(", or with -i {micros}us --wall {micros}us"),
                micros => format!(", or with -i {0}ms --wall {0}ms", micros / 1000),
            };
            format!(
                "Too few samples for a verdict: the extra time holds about {samples}. Record for longer{advice}."
            )
        }
        Caveat::NoWallClock => "No samples show where the calls waited; record with -e cpu,wall,lock.".into(),
        Caveat::NoLockSamples => "To see who held the lock, record with -e cpu,wall,lock.".into(),
    }
}

/// When a call began, on which thread, and in which trace.
pub(crate) fn call(call: &CallDetail) -> String {
    let start = call.start_unix_ns.and_then(|nanos| jiff::Timestamp::from_nanosecond(nanos.into()).ok());
    let start = start.map_or_else(|| format!("at {}", nanos(call.offset_ns)), |start| format!("{start:.3}"));
    let trace = call.trace_id.as_ref().map_or(String::new(), |id| format!("  trace {id}"));
    printable(&format!("{start}  {}{trace}", call.thread))
}

/// A table with a row of percentiles for each operation.
pub(crate) fn write_percentiles<'a>(
    out: &mut Formatter,
    heading: &str,
    operations: impl Iterator<Item = &'a Percentiles>,
) -> fmt::Result {
    for (index, row) in operations.enumerate() {
        if index == 0 {
            writeln!(out, "\n{heading}\n       calls       p50       p90       p99       max")?;
        }
        let [p50, p90, p99, max] = [row.p50_ns, row.p90_ns, row.p99_ns, row.max_ns].map(nanos);
        writeln!(
            out,
            "  {:>10} {p50:>9} {p90:>9} {p99:>9} {max:>9}  {}",
            grouped(row.count),
            printable(&row.name)
        )?;
    }
    Ok(())
}

/// Displays the explanation as text.
pub struct LatencyText<'a> {
    pub latency: &'a Latency,
    /// How many operations and calls the user has asked for.
    pub top: Option<usize>,
}

impl LatencyText<'_> {
    fn write_operation(&self, out: &mut Formatter, operation: &OperationLatency) -> fmt::Result {
        writeln!(
            out,
            "{}: {}",
            printable(&operation.percentiles.name),
            distribution(&operation.percentiles)
        )?;
        writeln!(out, "  {}", verdict(operation))?;
        for [share, time, what] in operation.causes.iter().map(|it| cause(operation, it)) {
            writeln!(out, "  {share:>6} {time:>9}  {what}")?;
        }
        operation.caveats.iter().try_for_each(|&it| writeln!(out, "  {}", caveat(it)))?;
        for (index, slow) in operation.slowest.iter().take(self.top.unwrap_or(SLOWEST)).enumerate() {
            let heading = if index == 0 { "  The slowest calls\n" } else { "" };
            writeln!(out, "{heading}  {:>16}  {}", nanos(slow.duration_ns), call(slow))?;
        }
        Ok(())
    }
}

impl fmt::Display for LatencyText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let operations = &self.latency.operations;
        let (explained, others) = operations.split_at(self.top.unwrap_or(EXPLAINED).min(operations.len()));
        for (index, operation) in explained.iter().enumerate() {
            out.write_str(if index == 0 { "" } else { "\n" })?;
            self.write_operation(out, operation)?;
        }
        let heading = format!("{} more operations; --top N explains the first N", others.len());
        write_percentiles(out, &heading, others.iter().take(LISTED).map(|operation| &operation.percentiles))?;
        writeln!(out, "\n{}", describe_application(&self.latency.application))
    }
}
