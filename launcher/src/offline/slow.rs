//! `slow`: explains why the slow calls of each operation were slow.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_analysis::latency::Latency;
use jvmprof_options::{Format, ViewOptions};
use jvmprof_views::{HOW_TO_RECORD_OPERATIONS, LatencyText, write_latency_report};

use super::load::Loader;
use super::output::Output;
use super::view_context::ViewContext;
use crate::cli::offline::{SampleFilter, Slow};
use crate::console;

pub fn run(Slow { latency, from, to, top, json, file, view, sources, files }: &Slow) -> Result<ExitCode> {
    let report = file.as_ref().map(|file| Output::open(file, files)).transpose()?;
    let (filter, mut context) = (SampleFilter::between(*from, *to), ViewContext::new(&view.0, sources)?);
    let mut loader = Loader::new(&filter, &view.0, Format::FLAME_GRAPH);
    loader.read_all(files)?;
    let latency = Latency::of(&loader.profile, &ViewOptions { top: *top, ..view.0.clone() }, *latency);
    let within = if from.or(*to).is_some() { " between --from and --to" } else { "" };
    ensure!(
        !latency.operations.is_empty(),
        "there is no traced call and no span in {}{within}; {HOW_TO_RECORD_OPERATIONS}",
        loader.name
    );
    if let Some(report) = report {
        context.annotate(&loader.profile, None);
        context.with_view(|view| {
            report.write(|out| write_latency_report(&loader.profile, &latency, view, out))
        })?;
    }
    if *json {
        return console::print_json(&latency);
    }
    console::print(&LatencyText { latency: &latency, top: top.map(usize::from) }.to_string())
}
