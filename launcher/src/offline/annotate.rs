//! `annotate`: lists source, bytecode and machine code with their samples.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jvmprof_options::Format;
use jvmprof_views::{CodeText, write_code_report};

use super::load::Loader;
use super::output::Output;
use super::view_context::ViewContext;
use crate::cli::offline::Annotate;
use crate::console;

const HOW_TO_RECORD_CODE: &str =
    "record with jvmprof --code -d 30 -f out.jfr PID, or with the agent options start,code,file=out.jfr";

pub fn run(command: &Annotate) -> Result<ExitCode> {
    let Annotate { method, top, unfold, json, file, filter, view, sources, files } = command;
    let report = file.as_ref().map(|file| Output::open(file, files)).transpose()?;
    let mut context = ViewContext::new(&view.0, sources)?;
    let mut loader = Loader::new(filter, &view.0, Format::FLAME_GRAPH);
    loader.read(files)?;
    context.annotate(&loader.profile, method.as_deref());
    let annotation = context.annotation().with_context(|| {
        format!("no sample in {} has its machine code or bytecode; {HOW_TO_RECORD_CODE}", loader.name)
    })?;
    ensure!(
        !annotation.methods.is_empty() || !annotation.omitted.is_empty(),
        "no sampled method in {} matches {}; without --method, annotate lists the hottest code",
        loader.name,
        method.as_deref().unwrap_or("*")
    );
    if let Some(report) = report {
        context.with_view(|view| report.write(|out| write_code_report(&loader.profile, view, out)))?;
    }
    context.warn_of_unused_sources();
    if *json {
        return console::print_json(annotation);
    }
    let text =
        CodeText { annotation, is_by_method: method.is_some(), top: top.map(usize::from), folds: !unfold };
    console::print(&text.to_string())
}
