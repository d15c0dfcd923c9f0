//! Loads the input files into one profile.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::SampleKind;
use jvmprof_options::{Format, ViewOptions};
use jvmprof_recording::import::{
    Importer, Selection, read_collapsed, read_compile_log, read_printed_compilations,
};

use super::event_hints::{list_counts, suggest_event};
use super::input::{Input, Kind};
use super::pipeline;
use crate::cli::offline::SampleFilter;
use crate::console;

pub const HOW_TO_RECORD_COMPILATIONS: &str = "record with jvmprof's --jit, or run the JVM with \
    -XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation, -XX:+PrintCompilation or -Xlog:jit+compilation=debug";

pub struct Loader<'a> {
    pub profile: Profile,
    filter: &'a SampleFilter,
    /// The label keys that stacks are grouped by.
    group_keys: &'a [String],
    detail: Detail,
    importer: Importer,
    /// The name that messages use for the files that were read last.
    pub name: String,
    /// Whether text that is not recognised is searched for compilations, instead of being read as collapsed stacks.
    pub expects_compilations: bool,
    /// Copies of the inputs that are needed twice but can be read only once, as pipes can.
    spools: HashMap<PathBuf, File>,
}

impl<'a> Loader<'a> {
    pub fn new(filter: &'a SampleFilter, view_options: &'a ViewOptions, format: Format) -> Self {
        let code = matches!(format, Format::Report { .. });
        let detail = Detail { code, ..Detail::of(view_options, [format]) };
        let mut importer = Importer::default();
        importer.selection = Selection {
            metric: filter.event(),
            states: filter.state.clone(),
            latency: filter.latency,
            tiers: detail.tiers,
            jit: detail.times,
            code,
            labels: filter.label.clone(),
            leak_tail: filter.tail,
            ..Selection::default()
        };
        Self {
            profile: Profile::empty(),
            filter,
            group_keys: &view_options.groups,
            detail,
            importer,
            name: String::new(),
            expects_compilations: false,
            spools: HashMap::new(),
        }
    }

    fn open(&self, path: &Path) -> Result<Input> {
        match self.spools.get(path) {
            Some(mut spool) => Input::of(spool.rewind().and_then(|()| spool.try_clone()), path),
            None => Input::open(path),
        }
    }

    /// Returns when the first recording starts and the last one ends, in nanoseconds since 1970.
    fn extent(&mut self, files: &[PathBuf]) -> Result<Range<i64>> {
        for file in files.iter().filter(|file| *file == Path::new("-") || !file.is_file()) {
            let (mut input, mut spool) = (Input::open(file)?, tempfile::tempfile()?);
            io::copy(&mut input.bytes, &mut spool).with_context(|| {
                format!("cannot copy {} to a temporary file, as --from and --to need", input.name)
            })?;
            self.spools.insert(file.clone(), spool);
        }
        let (mut start, mut end) = (i64::MAX, 0);
        for file in files {
            let input = self.open(file)?;
            ensure!(
                input.kind == Kind::Recording,
                "{} is not a JFR recording, so it has no times for --from and --to; leave them out",
                input.name
            );
            input.read_chunks(true, |chunk| {
                let last_event =
                    || chunk.events().filter_map(|event| event.fields.time("startTime")).max().unwrap_or(0);
                let header = &chunk.header;
                start = start.min(header.start);
                end = end.max(if chunk.is_whole {
                    header.start.saturating_add(header.duration)
                } else {
                    last_event()
                });
                Ok(())
            })?;
        }
        Ok(start..end)
    }

    fn resolve_window(&mut self, files: &[PathBuf]) -> Result<()> {
        let bounds = [self.filter.from, self.filter.to];
        let extent =
            if bounds.iter().flatten().all(|bound| bound.is_absolute()) { 0..0 } else { self.extent(files)? };
        let [from, to] = bounds.map(|bound| bound.map(|bound| bound.within(&extent)).transpose());
        let window = from?.unwrap_or(i64::MIN)..to?.unwrap_or(i64::MAX);
        ensure!(!window.is_empty(), "the time range is empty; --from must be before --to");
        self.importer.selection.window = window;
        Ok(())
    }

    fn read_compilations(&mut self, input: Input) -> Result<()> {
        let (Self { profile, importer, detail, .. }, Input { name, kind, bytes, .. }) = (self, input);
        ensure!(detail.times, "{name} is a compile log, which has no samples; read it with jvmprof jit");
        profile.begin_run(*detail, &[], usize::MAX);
        importer.origin.producers.insert("a compile log".into());
        let (window, cannot_read) = (&importer.selection.window, || format!("cannot read {name}"));
        if kind == Kind::CompileLog {
            return read_compile_log(bytes, window, profile).with_context(cannot_read);
        }
        let start = importer.origin.start.unwrap_or_default();
        let has_any = read_printed_compilations(bytes, start, window, profile).with_context(cannot_read)?;
        ensure!(has_any, "{name} has no compilations; {HOW_TO_RECORD_COMPILATIONS}");
        Ok(())
    }

    fn read_one(&mut self, input: Input) -> Result<()> {
        ensure!(
            input.kind != Kind::HeapDump,
            "{} is a heap dump, which has no samples; read it with jvmprof heap",
            input.name
        );
        if matches!(input.kind, Kind::CompileLog | Kind::PrintedCompilations)
            || input.kind == Kind::Collapsed && self.expects_compilations
        {
            return self.read_compilations(input);
        }
        let Self { profile, importer, filter, .. } = self;
        if input.kind == Kind::Recording || !importer.selection.event_types.is_empty() {
            profile.begin_run(self.detail, &[], usize::MAX);
            let flaws = pipeline::feed(profile, |pipe| {
                input.read_chunks(false, |chunk| {
                    importer.add(chunk, pipe);
                    Ok(())
                })
            })?;
            importer.origin.flaws.extend(flaws);
            importer.end_file(profile);
            return Ok(());
        }
        let needs_recording = filter.from.is_some()
            || filter.to.is_some()
            || filter.latency.is_some()
            || !filter.state.is_empty()
            || !filter.label.is_empty();
        ensure!(
            !needs_recording,
            "{} is not a JFR recording, so it has no times, thread states or labels; leave out --from, --to, --latency, \
             --state and --label",
            input.name
        );
        // In collapsed stacks, threads are already frames.
        profile.begin_run(Detail { threads: false, times: false, ..self.detail }, &[], usize::MAX);
        importer.origin.producers.insert("collapsed stacks".into());
        let rounded = read_collapsed(
            input.bytes,
            importer.selection.metric.as_deref(),
            &mut importer.sample_counts,
            profile,
        )
        .with_context(|| {
            format!("{} is not a JFR recording, and cannot be read as collapsed stacks", input.name)
        })?;
        if rounded > 0 {
            console::error(&format!(
                "{}: fractional counts ({rounded}) were rounded to whole numbers with the same total; to keep their \
                 precision, multiply all counts by 1000",
                input.name
            ));
        }
        Ok(())
    }

    /// Adds the files to the profile, whether or not they have samples.
    pub fn read_all(&mut self, files: &[PathBuf]) -> Result<()> {
        self.resolve_window(files)?;
        self.importer.sample_counts.clear();
        self.importer.other_event_counts.clear();
        let mut empty_inputs = 0;
        for file in files {
            let input = self.open(file)?;
            self.name =
                if files.len() == 1 { input.name.clone() } else { format!("the {} inputs", files.len()) };
            if input.kind == Kind::Empty {
                empty_inputs += 1;
                ensure!(empty_inputs < files.len(), input.describe_emptiness());
                console::error(&input.describe_emptiness());
            } else {
                self.read_one(input)?;
            }
        }
        self.finish();
        Ok(())
    }

    fn finish(&mut self) {
        self.importer.finish(&mut self.profile);
        self.profile.origin = self.importer.origin.clone();
        self.profile.sort();
    }

    /// Adds all samples of an input that is already open.
    pub fn read_input(&mut self, input: Input) -> Result<()> {
        self.read_one(input).map(|()| self.finish())
    }

    fn describe_counts(&self) -> String {
        let samples = list_counts(&self.importer.sample_counts)
            .map_or("there are no samples of any event".into(), |list| {
                format!("there are samples of {list}")
            });
        samples + &self.other_events().map_or(String::new(), |others| format!(". {others}"))
    }

    /// A sentence that names the event types which have stacks but were not read as samples.
    pub fn other_events(&self) -> Option<String> {
        let list = list_counts(&self.importer.other_event_counts)?;
        Some(format!("Other events with stacks, which -e NAME shows: {list}"))
    }

    pub fn has_samples(&self) -> bool {
        self.profile.accounts().iter().any(|account| !account.is_base && account.accounting().recorded > 0)
    }

    /// Adds the files to the profile. Fails if they hold no sample of a chosen event or label.
    pub fn read(&mut self, files: &[PathBuf]) -> Result<()> {
        self.read_all(files)?;
        let (keys, wanted) = (&self.importer.label_keys, self.filter.label.iter().map(|(key, _)| key));
        if let Some(key) = wanted.chain(self.group_keys).find(|key| !keys.contains(*key)) {
            let known = if keys.is_empty() { "none".into() } else { Vec::from_iter(keys.clone()).join(", ") };
            bail!("no sample in {} has the label {key}; the recorded labels are: {known}", self.name);
        }
        let Importer { selection, sample_counts, other_event_counts, .. } = &self.importer;
        if let Some(event) = &selection.metric
            && !sample_counts.keys().any(|name| selection.names(name))
        {
            let hint = suggest_event(event, sample_counts.keys().chain(other_event_counts.keys()));
            let hint = hint.map_or(String::new(), |hint| format!(". {hint}"));
            bail!("no {event} samples in {}; {}{hint}", self.name, self.describe_counts());
        }
        ensure!(
            self.has_samples()
                || selection.latency.is_none()
                || sample_counts.contains_key(SampleKind::Trace.name()),
            "--latency keeps the samples within traced calls, and {} has none; record with --trace Class.method",
            self.name
        );
        ensure!(
            self.has_samples() || sample_counts.is_empty() || selection.names(SampleKind::NativeLeak.name()),
            "no sample in {} passes the filters --from, --to, --latency, --state and --label; {}",
            self.name,
            self.describe_counts()
        );
        Ok(())
    }

    pub fn read_event_types(&mut self, file: PathBuf, types: Vec<String>) -> Result<()> {
        self.importer.selection.event_types = types.iter().map(|name| name.trim().into()).collect();
        self.read_all(&[file])?;
        ensure!(
            self.has_samples(),
            "no {} events with stacks in {}; {}",
            types.join(", "),
            self.name,
            self.describe_counts()
        );
        let lacks = |name: &&String| {
            !self
                .importer
                .sample_counts
                .keys()
                .any(|known| known.to_lowercase().ends_with(&name.trim().to_lowercase()))
        };
        for name in types.iter().filter(lacks).filter(|name| !name.eq_ignore_ascii_case("all")) {
            console::error(&format!("no {name} events with stacks in {}", self.name));
        }
        Ok(())
    }

    /// Keeps only the first event of the files that were read last, and selects the same event in later files.
    pub fn keep_first_event(&mut self) -> Result<()> {
        if self
            .importer
            .selection
            .metric
            .as_deref()
            .is_none_or(|name| !name.to_lowercase().ends_with(SampleKind::LockHolder.name()))
        {
            self.profile.retain(|account| account.metric.kind != SampleKind::LockHolder);
        }
        let mut candidates = self
            .profile
            .accounts()
            .iter()
            .filter(|account| !account.is_base && account.accounting().recorded > 0);
        let no_samples = || {
            format!(
                "no samples in {}{}",
                self.name,
                self.other_events().map_or(String::new(), |it| format!(". {it}"))
            )
        };
        let first = candidates.next().with_context(no_samples)?.metric.clone();
        let others: Vec<_> = candidates.map(|account| account.metric.name.to_string()).collect();
        ensure!(
            !others
                .iter()
                .any(|other| other == "samples" || *first.name == *"samples" || **other == *first.name),
            "recordings and collapsed stacks count in different units; convert the recordings to collapsed stacks first"
        );
        if !others.is_empty() {
            console::error(&format!("showing {}; to see {}, use --event", first.name, others.join(", ")));
        }
        self.profile.retain(|account| account.is_base || account.metric == first);
        self.importer.selection.metric = Some(first.name.into());
        Ok(())
    }
}
