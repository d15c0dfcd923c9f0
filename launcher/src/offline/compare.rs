//! `diff`, and `convert --diff`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_analysis::diff::Diff;
use jvmprof_analysis::{Account, Profile};
use jvmprof_options::Format;
use jvmprof_views::{self as views, DiffText};

use super::load::Loader;
use super::output::Output;
use super::view_context::ViewContext;
use crate::cli::offline::{self, SampleFilter};
use crate::console;

const EXIT_REGRESSION: u8 = 3;
const DEFAULT_NOISE: f64 = 0.15;

/// Two profiles of the same event, held as two accounts of one profile.
struct Pair<'a> {
    profile: Profile,
    context: &'a ViewContext<'a>,
    names: [String; 2],
}

impl<'a> Pair<'a> {
    fn load(
        filter: &SampleFilter,
        context: &'a ViewContext,
        files: [&Path; 2],
        format: Format,
    ) -> Result<Self> {
        let mut loader = Loader::new(filter, context.view_options, format);
        for file in files {
            loader.read(&[file.into()])?;
            loader.keep_first_event()?;
            loader.profile.mark_as_base();
        }
        let pair =
            Self { profile: loader.profile, context, names: files.map(|file| file.display().to_string()) };
        let ([base, new], units) = (&pair.names, pair.accounts().map(|account| account.metric.unit));
        ensure!(
            units[0] == units[1],
            "cannot compare {base} with {new}: they count in different units; convert both to collapsed stacks"
        );
        Ok(pair)
    }

    fn accounts(&self) -> [&Account; 2] {
        [&self.profile.accounts()[0], &self.profile.accounts()[1]]
    }

    fn diff(&self, noise: f64) -> Diff {
        self.context.with_view(|view| Diff::of(&self.profile, self.accounts(), view, noise))
    }

    fn write_report(&self, diff: &Diff, out: Output) -> Result<ExitCode> {
        let names = self.names.each_ref().map(String::as_str);
        self.context.with_view(|view| {
            out.write(|file| views::write_comparison(&self.profile, self.accounts(), names, view, diff, file))
        })
    }
}

pub fn diff(
    offline::Diff { filter, fail_over, noise, json, file, view, sources, base, new }: &offline::Diff,
) -> Result<ExitCode> {
    let report = file.as_ref().map(|file| Output::open(file, &[base.clone(), new.clone()])).transpose()?;
    let context = ViewContext::new(&view.0, &sources.source)?;
    let pair = Pair::load(
        filter,
        &context,
        [base, new],
        if report.is_some() { Format::FLAME_GRAPH } else { Format::Collapsed },
    )?;
    let diff = pair.diff(*noise);
    report.map(|out| pair.write_report(&diff, out)).transpose()?;
    if *json { console::print_json(&diff) } else { console::print(&DiffText(&diff).to_string()) }?;
    let regressions = fail_over.map(|share| diff.regressions(share)).unwrap_or_default();
    for (method, share) in regressions.iter().take(3) {
        console::error(&format!("{method} has grown by {:.1}% of the base's total", 100.0 * share));
    }
    Ok(if regressions.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(EXIT_REGRESSION) })
}

pub fn convert(
    filter: &SampleFilter,
    context: &ViewContext,
    files: [&Path; 2],
    format: Format,
    out: Output,
) -> Result<ExitCode> {
    let pair = Pair::load(filter, context, files, format)?;
    match format {
        Format::Report { .. } => pair.write_report(&pair.diff(DEFAULT_NOISE), out),
        Format::Collapsed => context.with_view(|mut view| {
            view.options.normalize = true;
            out.write(|file| views::write_collapsed_pair(&pair.profile, pair.accounts(), view, file))
        }),
        _ => out.write(|file| write!(file, "{}", DiffText(&pair.diff(DEFAULT_NOISE)))),
    }
}
