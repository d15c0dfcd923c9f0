//! The commands that read files: `summary`, `diff`, `convert`, `slow`, `jit`, `annotate`, `heap` and `jfr`.

mod annotate;
mod compare;
mod event_hints;
mod frame_patterns;
mod gc;
mod heap;
mod input;
mod inspect;
mod jit;
mod load;
mod output;
mod pipeline;
mod slow;
mod source_places;
mod sources;
mod stats;
mod time_bound;
mod view_context;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jvmprof_analysis::summary::Summary;
use jvmprof_model::printable;
use jvmprof_options::{Format, ViewOptions};
use jvmprof_views::{self as views, SummaryText};

use crate::cli::offline::{Convert, GcFormat, Jfr, Offline, SampleFilter, SourceFlags};
use crate::console;
pub use heap::OpenDump;
use load::Loader;
use output::Output;
pub use time_bound::TimeBound;
use view_context::ViewContext;

pub fn run(command: Offline, take_dump: heap::TakeDump) -> Result<ExitCode> {
    match command {
        Offline::Summary { filter, view, json, files } => summary(&filter, &view.0, json, &files),
        Offline::Diff(diff) => compare::diff(&diff),
        Offline::Convert(convert) => self::convert(&convert),
        Offline::Slow(slow) => slow::run(&slow),
        Offline::Jit(jit) => jit::run(&jit),
        Offline::Annotate(annotate) => annotate::run(&annotate),
        Offline::Heap(heap) => heap::run(&heap, take_dump),
        Offline::Jfr(Jfr::Stats { json, file }) => stats::run(&file, json),
        Offline::Jfr(Jfr::Dump { pool, file }) => inspect::dump(&pool, &file),
        Offline::Jfr(Jfr::Flamegraph { events, view, file }) => flamegraph(events, &view.0, file),
        Offline::Jfr(Jfr::Gc { output, json, file }) => {
            gc::report(&file, if json { GcFormat::Json } else { output })
        }
        Offline::Jfr(Jfr::Repair { input, output }) => inspect::repair(&input, &output),
    }
}

fn summary(
    filter: &SampleFilter,
    view_options: &ViewOptions,
    json: bool,
    files: &[PathBuf],
) -> Result<ExitCode> {
    let context = ViewContext::new(view_options, &SourceFlags::default())?;
    let mut loader = Loader::new(filter, view_options, Format::Summary);
    loader.read(files)?;
    let summary = context.with_view(|view| Summary::of(&loader.profile, view));
    let others = loader.other_events().filter(|_| filter.event().is_none());
    if json {
        others.iter().filter(|_| !loader.has_samples()).for_each(|others| console::error(others));
        return console::print_json(&summary);
    }
    console::print(&format!(
        "{}{}",
        SummaryText(&summary),
        others.map_or(String::new(), |it| printable(&it) + "\n")
    ))
}

fn convert(
    Convert { format, is_gzipped, diff, grain, filter, view, sources, files, .. }: &Convert,
) -> Result<ExitCode> {
    let (format, (output, inputs)) =
        (format.unwrap_or(Format::Collapsed), (&files[files.len() - 1], &files[..files.len() - 1]));
    let (out, mut context) = (Output::open(output, inputs)?, ViewContext::new(&view.0, sources)?);
    if *diff {
        return compare::convert(filter, &context, [&inputs[0], &inputs[1]], format, out);
    }
    let mut loader = Loader::new(filter, &view.0, format);
    loader.read(inputs)?;
    // The other formats hold several events side by side.
    if matches!(format, Format::Collapsed | Format::Text { .. }) {
        loader.keep_first_event()?;
    }
    grain.iter().for_each(|&grain| loader.profile.round_to_grain(grain, view.0.total));
    context.annotate(&loader.profile, None);
    let name = if *is_gzipped { ".gz".into() } else { output.to_string_lossy() };
    context.with_view(|view| out.write(|file| views::write_file(&loader.profile, format, view, &name, file)))
}

fn flamegraph(events: Vec<String>, view_options: &ViewOptions, file: PathBuf) -> Result<ExitCode> {
    let filter = SampleFilter::default();
    let context = ViewContext::new(view_options, &SourceFlags::default())?;
    let mut loader = Loader::new(&filter, view_options, Format::Collapsed);
    loader.read_event_types(file, events)?;
    let out = Output::open("-".as_ref(), &[])?;
    context.with_view(|view| {
        out.write(|file| views::write_file(&loader.profile, Format::Collapsed, view, "", file))
    })
}
