//! `jfr stats`: what takes the space in a recording.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use jvmprof_jfr::read::{RecordingUsage, Usage, UsageByType};
use jvmprof_model::printable;
use serde_json::{Value, json};

use super::input::Input;
use crate::console;

fn to_json(recording: &RecordingUsage) -> Value {
    let row = |(name, usage): (&str, Usage)| {
        let mut row = json!({ "name": name, "bytes": usage.bytes, "count": usage.count });
        usage.distinct.into_iter().for_each(|distinct| row["distinct"] = distinct.into());
        row
    };
    let rows = |types: &UsageByType| types.largest_first().into_iter().map(row).collect::<Value>();
    let RecordingUsage { chunks, bytes, pools, events } = recording;
    let totals = json!({ "pools": row(("total", pools.total())), "events": row(("total", events.total())) });
    json!({ "bytes": bytes, "chunks": chunks, "pools": rows(pools), "events": rows(events), "totals": totals })
}

fn to_text(RecordingUsage { chunks, bytes, pools, events }: &RecordingUsage) -> String {
    let row = |(name, Usage { bytes, count, distinct }): (&str, Usage)| {
        let distinct = distinct.map_or(String::new(), |distinct| distinct.to_string());
        format!("{bytes:>12} {count:>10} {distinct:>10}  {}\n", printable(name))
    };
    let table = |third_column, title, types: &UsageByType| {
        let rows: String =
            types.largest_first().into_iter().chain([("total", types.total())]).map(row).collect();
        format!("\n{:>12} {:>10} {third_column:>10}  {title}\n{rows}", "bytes", "count")
    };
    let head = format!("{bytes} bytes in {chunks} chunk{}\n", if *chunks == 1 { "" } else { "s" });
    [head, table("distinct", "constant pool", pools), table("", "event type", events)].concat()
}

pub fn run(file: &Path, as_json: bool) -> Result<ExitCode> {
    let mut usage = RecordingUsage::default();
    Input::for_each_chunk(file, |chunk| {
        usage.add(chunk);
        Ok(())
    })?;
    if as_json { console::print_json(&to_json(&usage)) } else { console::print(&to_text(&usage)) }
}
