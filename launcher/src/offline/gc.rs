//! `jfr gc`: lists the garbage collections of a recording.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jvmprof_analysis::gc::GcStatistics;
use jvmprof_recording::import::GcAssembler;
use jvmprof_views::gc;

use super::input::Input;
use crate::cli::offline::GcFormat;
use crate::console;

pub fn report(file: &Path, format: GcFormat) -> Result<ExitCode> {
    let (mut pending, mut collections, mut start) = (GcAssembler::default(), Vec::new(), i64::MAX);
    Input::for_each_chunk(file, |chunk| {
        start = start.min(chunk.header.start);
        collections.extend(pending.add(chunk));
        Ok(())
    })?;
    collections.extend(pending.finish());
    if collections.is_empty() {
        console::error(&format!(
            "{} has no garbage collections; either none ran, or their events were turned off",
            file.display()
        ));
    }
    let statistics = GcStatistics::new(Duration::from_nanos(start as u64), collections);
    match format {
        GcFormat::Json => console::print_json(&gc::json(&statistics)),
        GcFormat::Log => console::print(&gc::log(&statistics)),
        GcFormat::Table => console::print(&gc::table(&statistics)),
    }
}
