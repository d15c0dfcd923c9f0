//! Where a run's results go, and what is done there as time passes. All of it runs on the collector thread.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use jvmprof_analysis::Profile;
use jvmprof_collector::Outputs;
use jvmprof_options::{Format, Options, Shape};
use jvmprof_recording::{Description, Recording};

use super::past::{Past, Stretch};
use super::pusher::Pusher;
use super::series::Series;
use super::window::Window;
use crate::jdk_recorder::JdkRecorder;
use crate::outputs::Output;
use crate::spawn::{self, Task};

/// The steps of a window that stay free, for the chunk that is being written and for the time that a copy takes.
const SPARE_STEPS: u64 = 2;

pub struct Files {
    /// The recordings among them are written through the collector's outputs, and the others from a profile.
    pub outputs: Vec<Output>,
    pub description: Description,
    /// The first recording.
    first: Option<Arc<File>>,
    series: Option<Series>,
    window: Option<Window>,
    is_retained: bool,
    jdk: Option<JdkRecorder>,
    pub pusher: Option<Arc<Pusher>>,
    /// It writes the reports of the period before, and gives their files back.
    writing: Option<Task<(Vec<Output>, Vec<Error>)>>,
    pub failures: Vec<Error>,
}

fn is_recording(output: &&Output) -> bool {
    output.format == Format::Jfr
}

pub fn write_reports<'a>(
    outputs: impl IntoIterator<Item = &'a Output>,
    profile: &Profile,
    shape: &Shape,
) -> Vec<Error> {
    let reports = outputs.into_iter().filter(|output| !is_recording(output));
    reports.filter_map(|report| report.write(profile, shape).err()).collect()
}

impl Files {
    pub fn new(
        mut outputs: Vec<Output>,
        options: &Options,
        mut description: Description,
        jdk: Option<JdkRecorder>,
        pusher: Option<Pusher>,
    ) -> Result<Self> {
        let mut window = None;
        if options.retention.is_set() && options.rotation.is_none() {
            let path = outputs.iter().find(is_recording).map(|output| std::fs::canonicalize(&output.name));
            if path.is_none() {
                let file = tempfile::tempfile()
                    .context("cannot make a temporary file; name one with file=NAME.jfr")?;
                outputs.push(Output::file("the temporary recording".into(), file, Format::Jfr));
            }
            window = Some(Window::new(options.retention, path.transpose()?));
        }
        if let Some(jdk) = &jdk {
            description.jdk_clock = Some(jdk.clock().context("cannot read the clock of the JDK's recorder")?);
            description.omits_collections = jdk.has_collections;
        }
        Ok(Self {
            outputs,
            description,
            first: None,
            series: options
                .rotation
                .map(|_| options.targets())
                .transpose()?
                .map(|to| Series::new(to, options.retention)),
            window,
            is_retained: options.retention.is_set(),
            jdk,
            pusher: pusher.map(Arc::new),
            writing: None,
            failures: Vec::new(),
        })
    }

    /// Empties the recordings' files and writes there from now on. It goes on with those of `earlier`, whose
    /// chunks have just ended, so that files can be joined with `cat`.
    pub fn begin_recordings(
        &mut self,
        earlier: Vec<(String, Recording)>,
        now: Duration,
    ) -> Result<Vec<(String, Recording)>> {
        let mut earlier = earlier.into_iter().map(|(_, recording)| recording);
        let mut begin = |output: &Output| {
            let file = output.emptied()?.try_clone()?;
            let Some(mut recording) = earlier.next() else {
                return Recording::start(file, self.description.clone(), now);
            };
            recording.writer().move_to(file, 0);
            recording.flush(now).map(|()| recording)
        };
        let named = |output: &Output| {
            Ok((output.name.clone(), begin(output).with_context(|| format!("cannot write {}", output.name))?))
        };
        let recordings = self.outputs.iter().filter(is_recording).map(named).collect();
        self.first = self
            .outputs
            .iter()
            .find(is_recording)
            .map(|output| output.file.try_clone().map(Arc::new))
            .transpose()?;
        if self.window.is_some() {
            // The file will be replaced, and must not be held open.
            self.outputs.retain(|output| !is_recording(&output));
        }
        recordings
    }

    pub fn is_window(&self) -> bool {
        self.window.is_some()
    }

    pub fn is_retained(&self) -> bool {
        self.is_retained && self.first.is_some()
    }

    /// Says whether the window needs a new chunk.
    pub fn tend(&mut self, outputs: &mut Outputs) -> bool {
        self.finish_writing(false);
        self.failures.extend(self.series.as_mut().and_then(|series| series.prune(&self.outputs).err()));
        self.finish_trim(outputs, false);
        let Some((_, recording)) = outputs.files.first_mut() else { return false };
        if let Some(reading) = self.jdk.as_ref().and_then(JdkRecorder::clock) {
            recording.adjust_clock(reading);
            self.description.jdk_clock = Some(reading);
        }
        self.window.as_ref().is_some_and(|window| window.is_chunk_over(recording.writer()))
    }

    fn finish_trim(&mut self, outputs: &mut Outputs, waits: bool) {
        if let (Some(window), Some(file), Some((name, recording))) =
            (&mut self.window, &mut self.first, outputs.files.first_mut())
        {
            let outcome = window.finish_trim(file, recording.writer(), waits);
            self.failures.extend(outcome.with_context(|| format!("cannot shorten {name}")).err());
        }
    }

    /// Call it when a chunk has just ended.
    pub fn between_chunks(&mut self, outputs: &mut Outputs, is_last: bool) {
        self.finish_trim(outputs, is_last);
        let Some((name, recording)) = outputs.files.first_mut() else { return };
        self.failures
            .extend(self.jdk.as_mut().and_then(|jdk| jdk.hand_over(recording.writer(), !is_last).err()));
        if let Some((window, file)) = self.window.as_mut().zip(self.first.as_ref()) {
            let outcome = window.begin_trim(file, if is_last { 0 } else { SPARE_STEPS });
            self.failures.extend(outcome.with_context(|| format!("cannot shorten {name}")).err());
        }
        self.finish_trim(outputs, is_last);
    }

    pub fn needs_last_chunk(&self) -> bool {
        self.jdk.is_some() || self.window.is_some()
    }

    /// All that is on disk. It stays as it is only if a chunk has just ended.
    pub fn past(&mut self) -> Option<Past> {
        self.finish_writing(true);
        let file = self.first.as_ref()?;
        let latest =
            self.window.as_ref().map_or_else(|| Stretch::to_end(file, 0), |window| window.kept(file, 0));
        let earlier = self.series.as_ref().map(Series::recordings).unwrap_or_default();
        Some(Past { earlier, latest: latest.ok()?, is_retained: self.is_retained })
    }

    /// `None` if they cannot be opened. The current ones then take the next period too.
    pub fn open_next(&mut self) -> Option<Vec<Output>> {
        self.finish_writing(true);
        let next = match &mut self.series {
            Some(series) => series.open_next(&self.outputs),
            None => self.outputs.iter().map(Output::try_clone).collect(),
        };
        next.map_err(|error| self.failures.push(error.context("the current files stay in use"))).ok()
    }

    /// Has another thread write a period's profile to `reports`, and push it: the collector must not pause.
    pub fn deliver(&mut self, profile: Profile, reports: Vec<Output>, shape: Shape) {
        self.finish_writing(true);
        let pusher = self.pusher.clone();
        let write = move || {
            let mut failures = write_reports(&reports, &profile, &shape);
            failures.extend(pusher.and_then(|pusher| pusher.add(&profile, &shape).err()));
            (reports, failures)
        };
        match spawn::task("jvmprof-write", write)
            .context("cannot start a thread, so a period's reports are lost")
        {
            Ok(task) => self.writing = Some(task),
            Err(error) => self.failures.push(error),
        }
    }

    fn finish_writing(&mut self, waits: bool) {
        if let Some((written, failures)) =
            self.writing.take_if(|task| waits || task.is_done()).and_then(Task::wait)
        {
            self.series.iter_mut().for_each(|series| series.add(&written, &self.outputs));
            self.failures.extend(failures);
        }
    }

    /// Lets go of the files, once all is written.
    pub fn close(&mut self) {
        self.finish_writing(true);
        self.failures.extend(self.series.as_mut().and_then(|series| series.prune(&self.outputs).err()));
        self.first.iter().for_each(|file| jvmprof_control::disclaim(file));
    }
}
