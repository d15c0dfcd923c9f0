//! Loads the input files into one profile.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_options::{Format, ViewOptions};
use jvmprof_recording::import::{Importer, Selection, read_collapsed, read_compile_log};

use super::input::{Input, Kind};
use crate::cli::offline::SampleFilter;
use crate::console;

pub struct Loader<'a> {
    pub profile: Profile,
    filter: &'a SampleFilter,
    /// The label keys that stacks are grouped by.
    group_keys: &'a [String],
    detail: Detail,
    importer: Importer,
    /// The name that messages use for the files that were read last.
    name: String,
    /// Copies of the inputs that are needed twice but can be read only once, as pipes can.
    spools: HashMap<PathBuf, File>,
}

impl<'a> Loader<'a> {
    pub fn new(filter: &'a SampleFilter, view_options: &'a ViewOptions, format: Format) -> Self {
        let detail = Detail::of(view_options, [format]);
        let mut importer = Importer::default();
        importer.selection = Selection {
            metric: filter.event(),
            states: filter.state.clone(),
            latency: filter.latency,
            tiers: detail.tiers,
            jit: detail.times,
            labels: filter.label.clone(),
            ..Selection::default()
        };
        Self {
            profile: Profile::empty(),
            filter,
            group_keys: &view_options.groups,
            detail,
            importer,
            name: String::new(),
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
            io::copy(&mut input.bytes, &mut spool)
                .with_context(|| format!("cannot keep a copy of {}", input.name))?;
            self.spools.insert(file.clone(), spool);
        }
        let (mut start, mut end) = (i64::MAX, 0);
        for file in files {
            let input = self.open(file)?;
            ensure!(
                input.kind == Kind::Recording,
                "{} has no times for --from and --to; only recordings have",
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
        ensure!(!window.is_empty(), "--from is not before --to");
        self.importer.selection.window = window;
        Ok(())
    }

    fn read_one(&mut self, input: Input) -> Result<()> {
        let Self { profile, importer, filter, .. } = self;
        if input.kind == Kind::CompileLog {
            ensure!(
                self.detail.times,
                "{} is a compile log, which has no samples; read it with jvmprof jit",
                input.name
            );
            profile.begin_run(self.detail, &[], usize::MAX);
            importer.origin.producers.insert("a compile log".into());
            return read_compile_log(input.bytes, &importer.selection.window, profile)
                .with_context(|| format!("cannot read {}", input.name));
        }
        if input.kind == Kind::Recording || !importer.selection.event_types.is_empty() {
            profile.begin_run(self.detail, &[], usize::MAX);
            input.read_chunks(false, |chunk| {
                importer.add(chunk, profile);
                Ok(())
            })?;
            importer.finish(profile);
            return Ok(());
        }
        let needs_recording = filter.from.is_some()
            || filter.to.is_some()
            || filter.latency.is_some()
            || !filter.state.is_empty()
            || !filter.label.is_empty();
        ensure!(
            !needs_recording,
            "{} has no times, thread states or labels to choose by; only recordings have",
            input.name
        );
        // In collapsed stacks, threads are already frames.
        profile.begin_run(Detail { threads: false, times: false, ..self.detail }, &[], usize::MAX);
        importer.origin.producers.insert("collapsed stacks".into());
        read_collapsed(
            input.bytes,
            importer.selection.metric.as_deref(),
            &mut importer.sample_counts,
            profile,
        )
        .with_context(|| format!("cannot read {}, which is no recording, as collapsed stacks", input.name))
    }

    fn read_all(&mut self, files: &[PathBuf]) -> Result<()> {
        self.resolve_window(files)?;
        self.importer.sample_counts.clear();
        for file in files {
            let input = self.open(file)?;
            self.name =
                if files.len() == 1 { input.name.clone() } else { format!("the {} inputs", files.len()) };
            self.read_one(input)?;
        }
        self.profile.origin = self.importer.origin.clone();
        self.profile.sort();
        Ok(())
    }

    fn describe_counts(&self) -> String {
        let counts: Vec<_> =
            self.importer.sample_counts.iter().map(|(name, count)| format!("{name} ({count})")).collect();
        if counts.is_empty() {
            "there are no samples at all".into()
        } else {
            format!("there are samples of {}", counts.join(", "))
        }
    }

    fn has_samples(&self) -> bool {
        self.profile.accounts().iter().any(|account| !account.is_base && account.accounting().recorded > 0)
    }

    /// Adds the files to the profile. Fails if they hold no sample of a chosen event or label.
    pub fn read(&mut self, files: &[PathBuf]) -> Result<()> {
        self.read_all(files)?;
        let (keys, wanted) = (&self.importer.label_keys, self.filter.label.iter().map(|(key, _)| key));
        if let Some(key) = wanted.chain(self.group_keys).find(|key| !keys.contains(*key)) {
            let known = if keys.is_empty() { "none".into() } else { Vec::from_iter(keys.clone()).join(", ") };
            bail!("no sample in {} has the label {key}; the labels there are: {known}", self.name);
        }
        if let Some(event) = self.importer.selection.metric.as_ref().filter(|event| {
            !self.importer.sample_counts.keys().any(|sample_counts| sample_counts.eq_ignore_ascii_case(event))
        }) {
            bail!("no {event} samples in {}; {}", self.name, self.describe_counts());
        }
        ensure!(
            self.has_samples() || self.importer.sample_counts.is_empty(),
            "no sample in {} is in the chosen time, states and labels; {}",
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
                .any(|sample_counts| sample_counts.to_lowercase().ends_with(&name.trim().to_lowercase()))
        };
        for name in types.iter().filter(lacks).filter(|name| !name.eq_ignore_ascii_case("all")) {
            console::error(&format!("no {name} events with stacks in {}", self.name));
        }
        Ok(())
    }

    /// Keeps only the first event of the files that were read last, and selects the same event in later files.
    pub fn keep_first_event(&mut self) -> Result<()> {
        let mut candidates = self
            .profile
            .accounts()
            .iter()
            .filter(|account| !account.is_base && account.accounting().recorded > 0);
        let first = candidates.next().with_context(|| format!("no samples in {}", self.name))?.metric.clone();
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
