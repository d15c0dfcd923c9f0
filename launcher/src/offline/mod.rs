//! The commands that read files: `summary`, `diff`, `convert` and `jfr`.

mod gc;
mod input;
mod inspect;
mod load;
mod moment;
mod output;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_options::Format;
use jvmprof_profile::views::{self, Diff, Summary, View};
use jvmprof_profile::{Account, Profile};

use crate::cli::offline::{Choice, Convert, GcFormat, Jfr, Offline, Spelling};
use crate::console;
use load::Loader;
pub use moment::Moment;

const REGRESSION: u8 = 3;
const USUAL_NOISE: f64 = 0.15;

pub fn run(command: Offline) -> Result<ExitCode> {
    match command {
        Offline::Summary { choice, json, files } => summary(&choice, json, &files),
        Offline::Diff { choice, fail_over, noise, json, base, new } => {
            diff(&choice, fail_over, noise, json, [&base, &new])
        }
        Offline::Convert(convert) => self::convert(&convert),
        Offline::Jfr(Jfr::Stats { json, file }) => inspect::stats(&file, json),
        Offline::Jfr(Jfr::Dump { pool, file }) => inspect::dump(&pool, &file),
        Offline::Jfr(Jfr::Flamegraph { events, spelling, file }) => flamegraph(events, &spelling, file),
        Offline::Jfr(Jfr::Gc { output, json, file }) => {
            gc::report(&file, if json { GcFormat::Json } else { output })
        }
        Offline::Jfr(Jfr::Repair { input, output }) => inspect::repair(&input, &output),
    }
}

/// Calls `work` with the view that the flags ask for.
fn with_view<R>(choice: &Choice, spelling: &Spelling, work: impl FnOnce(View) -> R) -> R {
    // A pattern may spell classes either way.
    let any = |patterns: &[regex_lite::Regex], name: &str| {
        patterns.iter().any(|pattern| {
            let slashed =
                name.rsplit_once('.').map(|(class, method)| format!("{}.{method}", class.replace('.', "/")));
            [name, &name.replace('/', "."), &slashed.unwrap_or_default()]
                .iter()
                .any(|name| pattern.is_match(name))
        })
    };
    let matcher = |name: &str| (any(&choice.include, name), any(&choice.exclude, name));
    work(View { shape: load::shape(choice, spelling), matcher: Some(&matcher) })
}

fn summary(choice: &Choice, json: bool, files: &[PathBuf]) -> Result<ExitCode> {
    let spelling = Spelling::default();
    let mut loader = Loader::new(choice, &spelling, Format::Summary);
    loader.read(files)?;
    let summary = with_view(choice, &spelling, |view| Summary::of(&loader.profile, view));
    if json { console::print_json(&summary) } else { console::print(&summary.to_string()) }
}

/// Both profiles, of the same event.
fn load_pair(choice: &Choice, spelling: &Spelling, files: [&Path; 2]) -> Result<Profile> {
    let mut loader = Loader::new(choice, spelling, Format::Collapsed);
    for file in files {
        loader.read(&[file.into()])?;
        loader.keep_first_event()?;
        loader.profile.set_aside();
    }
    let [base, new] = pair(&loader.profile).map(|account| account.metric.unit);
    ensure!(
        base == new,
        "cannot compare {} with {}: they count in different units; convert both to collapsed stacks",
        files[0].display(),
        files[1].display()
    );
    Ok(loader.profile)
}

fn pair(profile: &Profile) -> [&Account; 2] {
    [&profile.accounts()[0], &profile.accounts()[1]]
}

fn diff(
    choice: &Choice,
    fail_over: Option<f64>,
    noise: f64,
    json: bool,
    files: [&Path; 2],
) -> Result<ExitCode> {
    let spelling = Spelling::default();
    let profile = load_pair(choice, &spelling, files)?;
    let diff = with_view(choice, &spelling, |view| Diff::of(&profile, pair(&profile), view, noise));
    if json { console::print_json(&diff) } else { console::print(&diff.to_string()) }?;
    let regressions = fail_over.map(|share| diff.regressions(share)).unwrap_or_default();
    for (method, share) in regressions.iter().take(3) {
        console::error(&format!("{method} has grown by {:.1}% of the base's total", 100.0 * share));
    }
    Ok(if regressions.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(REGRESSION) })
}

fn convert(Convert { format, is_gzipped, diff, choice, spelling, files, .. }: &Convert) -> Result<ExitCode> {
    let (format, (output, inputs)) =
        (format.unwrap_or(Format::Collapsed), (&files[files.len() - 1], &files[..files.len() - 1]));
    let out = output::Output::open(output, inputs)?;
    if *diff {
        let profile = load_pair(choice, spelling, [&inputs[0], &inputs[1]])?;
        return with_view(choice, spelling, |mut view| {
            view.shape.normalize = true;
            out.write(|file| match format {
                Format::Collapsed => views::write_collapsed_pair(&profile, pair(&profile), view, file),
                _ => write!(file, "{}", Diff::of(&profile, pair(&profile), view, USUAL_NOISE)),
            })
        });
    }
    let mut loader = Loader::new(choice, spelling, format);
    loader.read(inputs)?;
    // The other formats hold several events side by side.
    if matches!(format, Format::Collapsed | Format::Text { .. }) {
        loader.keep_first_event()?;
    }
    let name = if *is_gzipped { ".gz".into() } else { output.to_string_lossy() };
    with_view(choice, spelling, |view| {
        out.write(|file| views::write_file(&loader.profile, format, view, &name, file))
    })
}

fn flamegraph(events: Vec<String>, spelling: &Spelling, file: PathBuf) -> Result<ExitCode> {
    let choice = Choice::default();
    let mut loader = Loader::new(&choice, spelling, Format::Collapsed);
    loader.read_event_types(file, events)?;
    let out = output::Output::open("-".as_ref(), &[])?;
    with_view(&choice, spelling, |view| {
        out.write(|file| views::write_file(&loader.profile, Format::Collapsed, view, "", file))
    })
}
