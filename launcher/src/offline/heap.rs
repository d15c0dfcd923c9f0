//! `heap`: says what fills a heap, and who holds it.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jvmprof_analysis::Profile;
use jvmprof_heap::{Progress, Request};
use jvmprof_model::SampleKind;
use jvmprof_options::{Format, ViewOptions};
use jvmprof_views::{heap as views, write_heap_report, write_heap_tree};

use super::input::{Input, Kind};
use super::load::Loader;
use super::output::Output;
use crate::cli::heap::{Heap, HeapOutput, is_target};
use crate::cli::offline::SampleFilter;
use crate::{console, memory};

/// A smaller dump is analysed before a bar could be seen.
const MIN_BYTES_FOR_PROGRESS: u64 = 64 << 20;

pub struct OpenDump {
    pub name: String,
    pub file: File,
    /// The live objects of the dump's JVM as collapsed stacks, if the agent is tracking them there.
    pub live_objects: Option<File>,
}

/// Dumps the heap of a running JVM. The arguments are the JVM, `--dump-dir`, and the path at which the dump is to be kept.
pub type TakeDump = fn(&str, Option<&str>, Option<&Path>) -> Result<OpenDump>;

/// The bar is drawn only on a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn for_dump(file: &File) -> Result<Self> {
        let bar = if file.metadata()?.len() >= MIN_BYTES_FOR_PROGRESS {
            ProgressBar::no_length()
        } else {
            ProgressBar::hidden()
        };
        bar.enable_steady_tick(Duration::from_millis(200));
        Ok(Self(bar.with_finish(ProgressFinish::AndClear)))
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &'static str, total: u64) {
        let template =
            if total > 0 { "{msg} {wide_bar} {bytes} of {total_bytes}" } else { "{msg} {spinner}" };
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.0.set_message(stage);
        self.0.set_length(total);
        self.0.set_position(0);
    }

    fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
    }
}

/// The analysis reads a dump several times, so a gzipped one or a pipe is copied to a temporary file that has no name.
fn open(path: &Path) -> Result<OpenDump> {
    let mut input = Input::open(path)?;
    let name = input.name.clone();
    match input.kind {
        Kind::HeapDump => {}
        Kind::Empty => bail!("{name} is empty; take the dump again"),
        Kind::Recording => {
            bail!("{name} is a JFR recording, not a heap dump; jvmprof summary shows its live objects")
        }
        _ => bail!("cannot read {name}: {}", jvmprof_hprof::Error::NotHprof),
    }
    if path.is_file() && !input.is_gzipped {
        return Ok(OpenDump { file: File::open(path)?, name, live_objects: None });
    }
    let cannot_copy = || {
        format!(
            "cannot unpack {name} into {}; set TMPDIR to a folder with room for it",
            std::env::temp_dir().display()
        )
    };
    let mut file = tempfile::tempfile().with_context(cannot_copy)?;
    match io::copy(&mut input.bytes, &mut file) {
        Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput) => {
            console::error(&format!(
                "{name}: the gzip stream breaks off after {} bytes ({error})",
                file.stream_position()?
            ))
        }
        outcome => _ = outcome.with_context(cannot_copy)?,
    }
    Ok(OpenDump { file, name, live_objects: None })
}

/// Reads a dump for `work`, and adds its flaws to `flaws`.
fn analyse<R>(
    OpenDump { name, file, .. }: &OpenDump,
    flaws: &mut Vec<String>,
    work: impl FnOnce(&jvmprof_heap::Heap) -> Result<R, jvmprof_heap::Error>,
) -> Result<R> {
    let bar = Bar::for_dump(file)?;
    let heap = jvmprof_heap::Heap::read(file, memory::available_to_self(), &bar)
        .with_context(|| format!("cannot read {name}"))?;
    flaws.extend(heap.flaws().iter().map(|flaw| format!("{name}: {flaw}")));
    work(&heap).with_context(|| name.clone())
}

fn read_live_objects(input: Input, view_options: &ViewOptions) -> Result<Profile> {
    let (filter, name) = (SampleFilter::default(), input.name.clone());
    let mut loader = Loader::new(&filter, view_options, Format::Summary);
    loader.read_input(input)?;
    let has_live = loader
        .profile
        .accounts()
        .iter()
        .any(|account| [SampleKind::Live.name(), "samples"].contains(&&*account.metric.name));
    ensure!(has_live, "{name} has no live objects; record with --live");
    Ok(loader.profile)
}

pub fn run(command: &Heap, take_dump: TakeDump) -> Result<ExitCode> {
    let Heap { class, file, recording, values, dump_dir, top, json, view, inputs } = command;
    let all_inputs: Vec<PathBuf> = inputs.iter().chain(recording).cloned().collect();
    let mut outputs = Vec::new();
    for (path, kind) in file {
        let is_private = *kind == HeapOutput::Dump || *values;
        outputs.push((path, *kind, Output::open_as(path, &all_inputs, is_private)?));
    }
    let kept = outputs.extract_if(.., |(_, kind, _)| *kind == HeapOutput::Dump).next();
    let recorded =
        recording.as_deref().map(|path| read_live_objects(Input::open(path)?, &view.0)).transpose()?;

    let (mut flaws, class, last) = (Vec::new(), class.as_deref(), &inputs[inputs.len() - 1]);
    let base = (inputs.len() == 2)
        .then(|| analyse(&open(&inputs[0])?, &mut flaws, |heap| Ok(heap.baseline(class))))
        .transpose()?;
    let mut dump = match is_target(last) {
        true => take_dump(
            &last.to_string_lossy(),
            dump_dir.as_deref(),
            kept.as_ref().map(|(path, ..)| path.as_path()),
        )?,
        false => open(last)?,
    };
    if let Some((_, _, output)) = kept {
        output.write(|out| io::copy(&mut dump.file, out).map(drop))?;
    }
    let request = Request { class, shows_values: *values, wants_tree: !outputs.is_empty(), base };
    let mut summary = analyse(&dump, &mut flaws, |heap| heap.summarise(request))?;
    flaws.iter().for_each(|flaw| console::error(flaw));
    summary.flaws = flaws;
    // A JVM that has no sampled object alive answers with nothing.
    let tracked = dump.live_objects.take().filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
    let tracked = tracked.and_then(|file| {
        let profile = Input::of(Ok(file), last).and_then(|input| read_live_objects(input, &view.0));
        profile
            .inspect_err(|error| console::error(&format!("the allocation sites are left out: {error:#}")))
            .ok()
    });
    recorded.or(tracked).iter().for_each(|profile| summary.add_allocation_sites(profile, &view.0));

    for (path, kind, output) in outputs {
        output.write(|out| match kind {
            HeapOutput::Tree(format) => write_heap_tree(&summary, format, &path.to_string_lossy(), out),
            _ => write_heap_report(&summary, &dump.name, out),
        })?;
    }
    if *json {
        console::print_json(&views::json(&summary))
    } else {
        console::print(&views::text(&summary, top.map(usize::from)))
    }
}
