//! `jit`: reports what the JIT compilers did in one or two runs.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_analysis::jit::Findings;
use jvmprof_options::Format;
use jvmprof_views::jit::{write_findings, write_histories, write_json};
use jvmprof_views::write_jit_report;

use super::load::{HOW_TO_RECORD_COMPILATIONS, Loader};
use super::output::Output;
use super::view_context::ViewContext;
use crate::cli::offline::{Jit, SampleFilter};

pub fn run(Jit { method, samples, json, file, view, sources, files }: &Jit) -> Result<ExitCode> {
    let report = file.as_ref().map(|file| Output::open(file, &[&files[..], samples].concat())).transpose()?;
    let filter = SampleFilter::default();
    let mut context = ViewContext::new(&view.0, sources)?;
    let mut profiles = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let mut loader = Loader::new(&filter, &view.0, Format::FLAME_GRAPH);
        loader.expects_compilations = true;
        loader.read(&samples.get(index).into_iter().chain([file]).cloned().collect::<Vec<_>>())?;
        profiles.push((file.to_string_lossy(), loader.profile));
    }
    let profiles: Vec<_> = profiles.iter().map(|(name, profile)| (&**name, profile)).collect();
    if let ([(_, profile)], Some(_)) = (&profiles[..], &report) {
        context.annotate(profile, None);
    }
    let find =
        |&(name, profile)| context.with_view(|view| Findings::of(profile, view, name, method.as_deref()));
    let runs: Vec<_> = profiles.iter().map(find).collect();
    for run in &runs {
        ensure!(
            !run.is_empty(),
            "{} has no compilations and no CPU samples; {HOW_TO_RECORD_COMPILATIONS}",
            run.file
        );
    }
    if let Some(report) = report {
        context.with_view(|view| report.write(|out| write_jit_report(&profiles, view, out)))?;
    }
    Output::open("-".as_ref(), &[])?.write(|out| match method {
        _ if *json => write_json(&runs, out),
        Some(pattern) => write_histories(&runs, pattern, out),
        None => write_findings(&runs, out),
    })
}
