//! `diff`, and `convert --diff`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_analysis::diff::{Diff, SampleWeight};
use jvmprof_analysis::{Account, Profile};
use jvmprof_model::Unit;
use jvmprof_options::Format;
use jvmprof_views::{self as views, DiffText};

use super::load::Loader;
use super::output::Output;
use super::view_context::ViewContext;
use crate::cli::offline::{self, SampleFilter};
use crate::console;

const EXIT_REGRESSION: u8 = 3;
const MAX_NAMED_REGRESSIONS: usize = 3;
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

    /// Compares the profiles, and says so if it had to guess what a sample weighs.
    fn diff(&self, noise: f64, sample_weight: Option<u64>) -> Diff {
        let weight = sample_weight.map_or_else(|| SampleWeight::guess(self.accounts()), SampleWeight::Given);
        match weight {
            SampleWeight::Guessed([base, new]) => console::error(&format!(
                "the counts look like nanoseconds or bytes, so the noise assumes that one sample weighs {base} in the \
                 base and {new} in the new profile; if they are numbers of samples, use diff --sample-weight 1"
            )),
            SampleWeight::AssumedOne => console::error(
                "the noise assumes that the counts are numbers of samples; if they are nanoseconds or bytes, give the \
                 sampling interval with diff --sample-weight N",
            ),
            SampleWeight::Known | SampleWeight::Given(_) => {}
        }
        self.context
            .with_view(|view| Diff::with_sample_weight(&self.profile, self.accounts(), view, noise, weight))
    }

    fn write_report(&self, diff: &Diff, out: Output) -> Result<ExitCode> {
        let names = self.names.each_ref().map(String::as_str);
        self.context.with_view(|view| {
            out.write(|file| views::write_comparison(&self.profile, self.accounts(), names, view, diff, file))
        })
    }
}

pub fn diff(
    offline::Diff { filter, fail_over, noise, sample_weight, json, file, view, sources, base, new }: &offline::Diff,
) -> Result<ExitCode> {
    let report = file.as_ref().map(|file| Output::open(file, &[base.clone(), new.clone()])).transpose()?;
    let context = ViewContext::new(&view.0, sources)?;
    let pair = Pair::load(
        filter,
        &context,
        [base, new],
        if report.is_some() { Format::FLAME_GRAPH } else { Format::Collapsed },
    )?;
    ensure!(
        sample_weight.is_none() || pair.accounts()[0].metric.unit == Unit::Counts,
        "--sample-weight is for collapsed stacks, and recordings hold the weight of each sample; leave it out"
    );
    let mut diff = pair.diff(*noise, *sample_weight);
    report.map(|out| pair.write_report(&diff, out)).transpose()?;
    let describe = |(method, share): (&str, f64)| {
        format!(
            "{method} has grown by {:.1}% of the base's total, which is more than --fail-over allows",
            100.0 * share
        )
    };
    let regressions: Vec<_> =
        fail_over.iter().flat_map(|&share| diff.regressions(share)).map(describe).collect();
    if *json {
        diff.methods.truncate(diff.top.unwrap_or(usize::MAX));
        console::print_json(&diff)?;
    } else {
        console::print(&DiffText(&diff).to_string())?;
    }
    regressions.iter().take(MAX_NAMED_REGRESSIONS).for_each(|regression| console::error(regression));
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
        Format::Report { .. } => pair.write_report(&pair.diff(DEFAULT_NOISE, None), out),
        Format::Collapsed => context.with_view(|mut view| {
            view.options.normalize = true;
            out.write(|file| views::write_collapsed_pair(&pair.profile, pair.accounts(), view, file))
        }),
        _ => out.write(|file| write!(file, "{}", DiffText(&pair.diff(DEFAULT_NOISE, None)))),
    }
}
