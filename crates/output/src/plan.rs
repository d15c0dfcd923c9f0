//! What a run's outputs are made from, and how each writer is set up.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::Metric;
use jvmprof_options::{Format, Options};
use jvmprof_recording::Description;

use crate::dump_conditions::Capacity;
use crate::feed::{BatchWriter, Feed};
use crate::file::{FileId, OutputFile};
use crate::profile_writer::ProfileWriter;
use crate::pusher::Pusher;
use crate::recording_writer::{ChunkSource, RecordingWriter, Shared};
use crate::report_writer::Reports;
use crate::rolling_file::RollingFile;
use crate::writer_thread::WriterThread;

/// A queue holds an eighth of `memlimit` in batches, and at least this many bytes.
const MIN_QUEUE_BYTES: usize = 1 << 20;

/// What a run's outputs are made from.
pub struct Plan<'a> {
    pub options: &'a Options,
    pub files: Vec<OutputFile>,
    /// The JFR files whose recordings this run adds to.
    pub resumed_files: &'a [FileId],
    pub resumed_profile: Option<Arc<Profile>>,
    pub description: Description,
    pub producer: String,
    pub has_approximate_lines: bool,
    /// What the profile in memory keeps of each sample, and which kinds of sample it keeps.
    pub detail: Detail,
    pub metrics: Vec<Metric>,
    pub other_recorder: Option<Box<dyn ChunkSource>>,
    /// This is set if the run has `dumpon`.
    pub capacity: Option<Capacity>,
    /// What `%n` stands for in the first period, and the counter that later periods raise.
    pub sequence: usize,
    pub next_sequence: Arc<AtomicUsize>,
    /// The start of the run, on the clock of samples.
    pub now: Duration,
    pub wake_collector: Box<dyn Fn() + Send + Sync>,
}

pub(crate) fn is_rolling(options: &Options) -> bool {
    options.retention.is_set() && options.rotation.is_none()
}

/// Without `loop`, files cover the whole run, so the receiver of `push` needs a profile of its own.
pub(crate) fn pushes_apart(options: &Options) -> bool {
    options.push.is_some()
        && options.rotation.is_none()
        && (!options.files.is_empty() || options.retention.is_set())
}

pub(crate) fn start_feed<Writer: BatchWriter>(
    thread: &str,
    name: &str,
    writer: Writer,
    shared: &Shared,
    memory_limit: usize,
) -> Result<Feed<Writer>> {
    let thread = WriterThread::spawn(thread, name, writer, &shared.diagnostics)?;
    Ok(Feed::new(thread, (memory_limit / 8).max(MIN_QUEUE_BYTES)))
}

impl Plan<'_> {
    /// Whether reading `file` back gives the samples of the profile in memory. A recording lacks the live objects of a
    /// `dump` and may lack a resumed run, and with `loop` or `jfrsync` it has more.
    pub(crate) fn records_whole_profile(&self, file: &OutputFile) -> bool {
        let options = self.options;
        file.is_replaceable
            && self.resumed_profile.is_none()
            && !options.events.live
            && options.rotation.is_none()
            && options.jdk_recorder.is_none()
    }

    pub(crate) fn start_recordings(
        &mut self,
        files: Vec<OutputFile>,
        shared: &Arc<Shared>,
    ) -> Result<Vec<Feed<RecordingWriter>>> {
        let options = self.options;
        let start = |file: OutputFile| {
            let (name, path) = (file.name.clone(), file.pattern.is_some().then(|| file.name.clone()));
            let mut writer =
                RecordingWriter::new(shared.clone(), file, self.description.clone(), self.sequence);
            writer.other_recorder = self.other_recorder.take();
            if is_rolling(options) {
                let path = path.map(std::fs::canonicalize).transpose()?;
                writer.rolling = Some(RollingFile::new(options.retention, path, shared.diagnostics.clone()));
            }
            start_feed("jvmprof-jfr", &name, writer, shared, options.memory_limit)
        };
        files.into_iter().map(start).collect()
    }

    pub(crate) fn profile_writer(
        &mut self,
        shared: &Arc<Shared>,
        reports: &Arc<Reports>,
        has_recording: bool,
    ) -> Result<ProfileWriter> {
        let (options, today) = (self.options, SystemTime::UNIX_EPOCH.elapsed().ok());
        let pushes_apart = pushes_apart(options);
        let memory = options.memory_limit / if pushes_apart { 4 } else { 2 };
        let mut profile = self.resumed_profile.take().map_or_else(Profile::empty, Arc::unwrap_or_clone);
        profile.begin_run(self.detail, &self.metrics, memory);
        profile.origin.producers.insert(self.producer.clone());
        profile.origin.has_approximate_lines |= self.has_approximate_lines;
        profile.origin.start = profile.origin.start.or(today);
        let pushed_profile = pushes_apart.then(|| {
            let mut pushed = Profile::empty();
            pushed.begin_run(Detail::of(&options.view, [Format::Otlp]), &self.metrics, memory);
            pushed.origin.start = today;
            pushed
        });
        let pusher =
            options.push.as_ref().map(|receiver| Pusher::start(receiver, options, &shared.diagnostics));
        Ok(ProfileWriter {
            shared: shared.clone(),
            profile: Arc::new(profile),
            pushed_profile,
            pusher: pusher.transpose()?,
            reports: reports.clone(),
            view_options: options.view.clone(),
            sequence: self.sequence,
            time: self.now,
            keeps_samples: !is_rolling(options),
            is_an_output: !has_recording || !reports.is_empty() || options.push.is_some() && !pushes_apart,
            earlier_periods: Default::default(),
        })
    }
}
