//! All the outputs of one run, as the collector thread and the controller see them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::{Batch, BatchSink, Origin};
use jvmprof_options::{Format, Options, When};
use jvmprof_recording::Description;

use crate::diagnostics::Diagnostics;
use crate::dump_writer::{Dumper, Readings};
use crate::export::{Export, Snapshot, stall_message};
use crate::feed::Feed;
use crate::file::{FileId, OutputFile};
use crate::file_index::FileIndex;
use crate::host::{catch_panic, lock};
use crate::plan::{Plan, is_rolling, pushes_apart, start_feed};
use crate::profile_writer::{Counts, ProfileWriter};
use crate::promise::{Failure, Promise, promise};
use crate::pusher::{self, Pusher};
use crate::recording_writer::{RecordingWriter, Shared};
use crate::report_writer::Reports;
use crate::retained::RetainedChunks;
use crate::rolling_file;

pub struct Outputs {
    shared: Arc<Shared>,
    profile: Feed<ProfileWriter>,
    recordings: Vec<Feed<RecordingWriter>>,
    live_views: Mutex<Vec<(usize, Arc<Feed<RecordingWriter>>)>>,
    reports: Arc<Reports>,
    dumper: Option<Dumper>,
    live_view_description: Mutex<Description>,
    /// The number of the collector's current chunk.
    chunk: AtomicU64,
    detail: Detail,
    memory_limit: usize,
    is_retained: bool,
    /// Whether the first JFR file has the same samples as the profile in memory.
    is_recording_complete: bool,
    is_rolling: bool,
    rotates_files: bool,
    pushes_apart: bool,
    is_finishing: AtomicBool,
    /// The run's last snapshot and counts, from the moment when finishing begins.
    results: OnceLock<(Snapshot, Promise<Counts>)>,
    /// The address that profiles are pushed to, without what may be secret.
    pub receiver: Option<String>,
}

impl Outputs {
    /// The length of a period, if the options give the run periods.
    pub fn period(options: &Options) -> Option<When> {
        options.rotation.or(options.push.as_ref().map(|_| When::After(pusher::DEFAULT_PERIOD)))
    }

    /// How long a chunk may last.
    pub fn chunk_time(options: &Options) -> Duration {
        options.chunk_time.min(if is_rolling(options) {
            rolling_file::chunk_time(options.retention)
        } else {
            Duration::MAX
        })
    }

    /// Starts the writer threads, and waits until `deadline` for each JFR file to hold a valid recording.
    pub fn start(mut plan: Plan, diagnostics: &Arc<Diagnostics>, deadline: Instant) -> Result<Self> {
        let (options, is_rolling) = (plan.options, is_rolling(plan.options));
        let dumper = plan.capacity.map(|capacity| Dumper::start(options, capacity, diagnostics, deadline));
        let dumper = dumper.transpose()?;
        let (mut recordings, reports): (Vec<_>, Vec<_>) =
            plan.files.drain(..).partition(|file| file.format == Format::Jfr);
        if is_rolling && recordings.is_empty() {
            let file =
                tempfile::tempfile().context("cannot make a temporary file; name one with file=NAME.jfr")?;
            recordings.push(OutputFile::new("the temporary recording".into(), file, Format::Jfr)?);
        }
        let max_rolling_chunk =
            if is_rolling { rolling_file::chunk_size(options.retention) } else { u64::MAX };
        let shared = Arc::new(Shared {
            diagnostics: diagnostics.clone(),
            index: Arc::new(FileIndex::new(if is_rolling { Default::default() } else { options.retention })),
            next_sequence: plan.next_sequence.clone(),
            wanted_chunk: AtomicU64::new(0),
            wake_collector: std::mem::replace(&mut plan.wake_collector, Box::new(|| ())),
            max_chunk_size: options.chunk_size.min(max_rolling_chunk),
            max_constants_size: options.memory_limit / 16,
        });
        recordings.iter().chain(&reports).for_each(|file| shared.index.add_open(file.id, file.format));
        let appends: Vec<_> = recordings.iter().map(|file| plan.resumed_files.contains(&file.id)).collect();

        let is_recording_complete = recordings.first().is_some_and(|file| plan.records_whole_profile(file));
        let reports = Arc::new(Reports::start(&shared, reports, &options.view, plan.sequence)?);
        let profile = plan.profile_writer(&shared, &reports, !recordings.is_empty())?;
        let receiver = profile.pusher.as_ref().map(Pusher::receiver);
        let profile = start_feed("jvmprof-profile", "the profile", profile, &shared, options.memory_limit)?;
        let (recordings, now) = (plan.start_recordings(recordings, &shared)?, plan.now);

        let mut description =
            Description { unbatched: false, jdk_clock: None, omits_gc_events: false, ..plan.description };
        description.settings.retain(|(name, _)| *name != "jfrsync");
        let outputs = Self {
            shared,
            profile,
            is_retained: options.retention.is_set() && !recordings.is_empty(),
            is_recording_complete,
            recordings,
            live_views: Mutex::default(),
            reports,
            dumper,
            live_view_description: Mutex::new(description),
            chunk: AtomicU64::new(0),
            detail: plan.detail,
            memory_limit: options.memory_limit,
            is_rolling,
            rotates_files: options.rotation.is_some(),
            pushes_apart: pushes_apart(options),
            is_finishing: AtomicBool::new(false),
            results: OnceLock::new(),
            receiver,
        };
        outputs.open_recordings(now, appends, deadline).inspect_err(|_| outputs.abandon(deadline))?;
        Ok(outputs)
    }

    fn open_recordings(&self, now: Duration, appends: Vec<bool>, deadline: Instant) -> Result<()> {
        let open = |(feed, appends): (&Feed<RecordingWriter>, _)| {
            feed.thread.ask(move |writer| writer.start(now, appends))
        };
        let opened = Vec::from_iter(self.recordings.iter().zip(appends).map(open));
        for (feed, opened) in self.recordings.iter().zip(opened) {
            match opened.wait(deadline) {
                Err(Failure::TimedOut) => {
                    self.shared.diagnostics.warn(format!("writing {} has stalled", feed.thread.name))
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Closes the files of a run that could not start, and waits until `deadline` for their locks to be released, so
    /// that the next `start` can have the same names.
    pub fn abandon(&self, deadline: Instant) {
        self.profile.close(|_| Ok(()));
        self.recordings.iter().for_each(|feed| feed.close(|_| Ok(())));
        self.reports.close();
        self.dumper.iter().for_each(|dumper| dumper.thread.close(|_| Ok(())));
        self.wait_until_finished(deadline);
    }

    pub fn files(&self) -> &Arc<FileIndex> {
        &self.shared.index
    }

    /// Whether the end of a period ends the run's own profile, and not only the profile that is pushed.
    pub fn restarts_profile(&self) -> bool {
        !self.pushes_apart
    }

    pub fn has_recording(&self) -> bool {
        !self.recordings.is_empty()
    }

    /// Whether a report that needs more detail than the profile in memory has can be made from the recording.
    pub fn can_read_back(&self) -> bool {
        self.is_retained || self.is_recording_complete
    }

    fn for_each_recording(&self, mut visit: impl FnMut(&Feed<RecordingWriter>)) {
        let live_views = lock(&self.live_views).clone();
        self.recordings.iter().chain(live_views.iter().map(|(_, feed)| &**feed)).for_each(&mut visit);
    }

    /// Corrects or adds a setting in the recordings, and returns whether that was a change.
    pub fn restate(&self, name: &'static str, value: &str) -> bool {
        if lock(&self.live_view_description).set(name, value).is_none() {
            return false;
        }
        self.for_each_recording(|feed| {
            let value = value.to_owned();
            let restate = move |writer: &mut RecordingWriter| {
                writer.restate(name, &value);
                Ok(())
            };
            _ = feed.thread.post(restate);
        });
        true
    }

    /// Gives every output the line that says what does not work in this JVM. Returns whether the line is new.
    pub fn state_limitations(&self, line: &str) -> bool {
        let is_new = self.restate(Origin::LIMITATIONS_SETTING, line);
        if is_new {
            let line = line.to_owned();
            _ = self.profile.thread.post(move |writer: &mut ProfileWriter| {
                Arc::make_mut(&mut writer.profile).origin.limitations.insert(line);
                Ok(())
            });
        }
        is_new
    }

    /// Ends a period of `loop` or `push`. The collector calls this right after it has ended a chunk.
    pub fn end_period(&self) {
        for feed in self.recordings.iter().filter(|_| self.rotates_files) {
            feed.thread.post(RecordingWriter::rotate);
        }
        self.profile.thread.post(ProfileWriter::end_period);
    }

    /// Also writes a recording to `file`, for a live view. The collector calls this right after it has ended a chunk.
    pub fn add_live_view(&self, id: usize, file: OutputFile, now: Duration) -> Result<Promise<()>> {
        let description = lock(&self.live_view_description).clone();
        let mut writer = RecordingWriter::new(self.shared.clone(), file, description, 0);
        writer.is_live_view = true;
        let feed = start_feed("jvmprof-jfr", "the live view", writer, &self.shared, self.memory_limit)?;
        let started = feed.thread.ask(move |writer| writer.start(now, false));
        lock(&self.live_views).push((id, Arc::new(feed)));
        Ok(started)
    }

    /// The promise is settled once the view's file has all that was sent to it.
    pub fn remove_live_view(&self, id: usize) -> Option<Promise<()>> {
        let (_, feed) = lock(&self.live_views).extract_if(.., |view| view.0 == id).next()?;
        feed.close(|_| Ok(()));
        Some(feed.thread.exited.clone())
    }

    /// Leaves out the reports that a `stop` takes over: those in `files`, and perhaps those for standard output.
    pub fn discard_reports(&self, files: Vec<FileId>, discards_console: bool) {
        self.reports.discard(files, discards_console);
    }

    fn snapshot_of(
        &self,
        profile: Promise<Arc<Profile>>,
        chunks: Option<Promise<RetainedChunks>>,
    ) -> Snapshot {
        let (files, memory_limit) = (self.shared.index.clone(), self.memory_limit / 2);
        Snapshot {
            profile,
            chunks,
            files,
            is_retained: self.is_retained,
            detail: self.detail,
            is_recording_complete: self.is_recording_complete,
            memory_limit,
        }
    }

    /// The collector calls this right after it has ended a chunk.
    pub fn snapshot(&self) -> Snapshot {
        let chunks = self.recordings.first().map(|feed| feed.thread.ask(RecordingWriter::checkpoint));
        self.snapshot_of(self.profile.thread.ask(|writer| Ok(writer.profile.clone())), chunks)
    }

    /// Writes the rolling buffer to a new file if a condition of `dumpon` holds, after calling `end_chunk`.
    pub fn dump_if_due(&self, readings: impl FnOnce() -> Readings, end_chunk: impl FnOnce()) {
        if let Some(dumper) = &self.dumper {
            dumper.poll(readings(), || {
                end_chunk();
                self.snapshot()
            });
        }
    }

    /// Brings the run's own files up to `snapshot`, as a part of `export`, which itself writes those in `except`.
    pub fn refresh_files(&self, snapshot: &Snapshot, except: &[FileId], export: &mut Export) {
        export.include(
            self.recordings.iter().map(|feed| (feed.thread.name.clone(), feed.thread.refresh(|_| Ok(())))),
        );
        if !self.reports.is_empty() {
            let source = Snapshot { is_retained: self.is_rolling, ..snapshot.clone() };
            let profile =
                source.report_profile(&*self.shared.diagnostics.host, self.detail, export.deadline());
            export.include(self.reports.refresh(&profile, except, export.deadline()));
        }
    }

    /// The run's counts so far. Dropped samples are those of the output that lacks the most.
    pub fn counts(&self, deadline: Instant) -> Result<Counts> {
        let asked = self.profile.thread.ask(|writer| Ok(writer.counts())).wait(deadline);
        let mut counts = match asked {
            // The writer is closed. The thread that closed it may still be storing the results, which this waits for.
            Err(_) if self.is_finishing.load(Ordering::Relaxed) => {
                self.results(Duration::ZERO).1.wait(deadline)?
            }
            asked => asked?,
        };
        let missed = self.recordings.iter().map(Feed::missed_samples).max().unwrap_or(0);
        counts.drop_samples(missed.saturating_sub(self.profile.missed_samples()));
        Ok(counts)
    }

    /// Has every writer finish its output and exit, without waiting for that. Any thread may call this, any number of
    /// times. `push_timeout` is how long the last profile may take to arrive.
    pub fn finish(&self, push_timeout: Duration) -> Snapshot {
        self.is_finishing.store(true, Ordering::Relaxed);
        self.results(push_timeout).0.clone()
    }

    fn results(&self, push_timeout: Duration) -> &(Snapshot, Promise<Counts>) {
        self.results.get_or_init(|| self.close_writers(push_timeout))
    }

    fn close_writers(&self, push_timeout: Duration) -> (Snapshot, Promise<Counts>) {
        let ((profile_completer, profile), (counts_completer, counts)) = (promise(), promise());
        let is_rolling = self.is_rolling;
        self.profile.close(move |writer| {
            if !is_rolling {
                writer.reports.finish(Ok(writer.profile.clone()), Some(writer.sequence));
            }
            profile_completer.complete(writer.profile.clone());
            let pushed = writer.finish_push(push_timeout);
            counts_completer.complete(writer.counts());
            pushed
        });

        let mut all_chunks = Vec::new();
        for feed in &self.recordings {
            let (completer, chunks) = promise();
            let reports = Some(self.reports.clone()).filter(|reports| is_rolling && !reports.is_empty());
            let (detail, memory_limit) = (self.detail, self.memory_limit / 2);
            feed.close(move |writer| {
                let chunks = catch_panic(|| writer.finish());
                let chunks = chunks.map_err(|error| Failure::Failed(format!("{error:#}")));
                completer.settle(chunks.clone().map_err(Into::into));
                if let Some(reports) = reports {
                    reports.finish(
                        catch_panic(|| Ok(chunks.clone()?.read_profile(detail, memory_limit)?.into())),
                        None,
                    );
                }
                Ok(chunks.map(drop)?)
            });
            all_chunks.push(chunks);
        }
        lock(&self.live_views).iter().for_each(|(_, feed)| feed.close(|_| Ok(())));
        self.dumper.iter().for_each(|dumper| dumper.thread.close(|_| Ok(())));
        (self.snapshot_of(profile, all_chunks.into_iter().next()), counts)
    }

    /// Waits until `deadline` for the writers to exit, and reports each output that has stalled.
    pub fn wait_until_finished(&self, deadline: Instant) {
        let wait = |name: &str, exited: &Promise<()>| {
            if exited.wait(deadline) == Err(Failure::TimedOut) {
                self.shared.diagnostics.report(stall_message(name));
            }
        };
        self.for_each_recording(|feed| wait(&feed.thread.name, &feed.thread.exited));
        self.reports.exits().for_each(|(name, exited)| wait(name, exited));
        self.dumper.iter().for_each(|dumper| wait(&dumper.thread.name, &dumper.thread.exited));
        wait(&self.profile.thread.name, &self.profile.thread.exited);
    }
}

impl BatchSink for Outputs {
    fn send(&self, batch: Batch) {
        // A collector that was given up on may wake up later.
        if self.is_finishing.load(Ordering::Relaxed) {
            return;
        }
        let chunk = self.chunk.fetch_add(batch.ends_chunk.into(), Ordering::Relaxed);
        let (batch, diagnostics) = (Arc::new(batch), &self.shared.diagnostics);
        self.for_each_recording(|feed| feed.send(&batch, chunk, diagnostics));
        self.profile.send(&batch, chunk, diagnostics);
        self.dumper.iter().for_each(|dumper| dumper.watch(&batch));
    }

    fn wants_new_chunk(&self) -> bool {
        let mut is_wanted =
            self.shared.wanted_chunk.load(Ordering::Relaxed) > self.chunk.load(Ordering::Relaxed);
        self.for_each_recording(|feed| is_wanted |= feed.wants_new_chunk());
        is_wanted || self.profile.wants_new_chunk()
    }
}
