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
use super::look::Look;
use super::output::Output;
use crate::cli::offline::{self, Choice};
use crate::console;

const REGRESSION: u8 = 3;
const USUAL_NOISE: f64 = 0.15;

/// Two profiles of the same event.
struct Pair<'a> {
    profile: Profile,
    look: &'a Look<'a>,
    names: [String; 2],
}

impl<'a> Pair<'a> {
    fn load(choice: &Choice, look: &'a Look, files: [&Path; 2], format: Format) -> Result<Self> {
        let mut loader = Loader::new(choice, look.shape, format);
        for file in files {
            loader.read(&[file.into()])?;
            loader.keep_first_event()?;
            loader.profile.set_aside();
        }
        let pair =
            Self { profile: loader.profile, look, names: files.map(|file| file.display().to_string()) };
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
        self.look.with_view(|view| Diff::of(&self.profile, self.accounts(), view, noise))
    }

    fn write_report(&self, diff: &Diff, out: Output) -> Result<ExitCode> {
        let names = self.names.each_ref().map(String::as_str);
        self.look.with_view(|view| {
            out.write(|file| views::write_comparison(&self.profile, self.accounts(), names, view, diff, file))
        })
    }
}

pub fn diff(
    offline::Diff { choice, fail_over, noise, json, file, view, sources, base, new }: &offline::Diff,
) -> Result<ExitCode> {
    let report = file.as_ref().map(|file| Output::open(file, &[base.clone(), new.clone()])).transpose()?;
    let look = Look::new(&view.0, &sources.source)?;
    let pair = Pair::load(
        choice,
        &look,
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
    Ok(if regressions.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(REGRESSION) })
}

pub fn convert(
    choice: &Choice,
    look: &Look,
    files: [&Path; 2],
    format: Format,
    out: Output,
) -> Result<ExitCode> {
    let pair = Pair::load(choice, look, files, format)?;
    match format {
        Format::Report { .. } => pair.write_report(&pair.diff(USUAL_NOISE), out),
        Format::Collapsed => look.with_view(|mut view| {
            view.shape.normalize = true;
            out.write(|file| views::write_collapsed_pair(&pair.profile, pair.accounts(), view, file))
        }),
        _ => out.write(|file| write!(file, "{}", DiffText(&pair.diff(USUAL_NOISE)))),
    }
}
