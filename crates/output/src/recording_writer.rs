//! The writer of one JFR file.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jvmprof_jfr::Writer;
use jvmprof_model::{Batch, Event, Sink};
use jvmprof_options::Format;
use jvmprof_recording::{Description, JdkClock, Recording};

use crate::diagnostics::Diagnostics;
use crate::feed::BatchWriter;
use crate::file::{FileId, OutputFile};
use crate::file_index::FileIndex;
use crate::retained::{FileRange, RetainedChunks};
use crate::rolling_file::RollingFile;

/// A live view parses the whole of the current chunk each time that it refreshes.
const MAX_LIVE_VIEW_CHUNK_TIME: Duration = Duration::from_secs(20);
/// A live view frees the bytes that it has read. A view that leaves this many has got stuck, and gets no more.
const MAX_UNREAD_BYTES: u64 = 256 << 20;

/// Another recorder, whose chunks go into the run's first JFR file between our own.
pub trait ChunkSource: Send {
    /// Reads the clock that the other recorder stamps its events with.
    fn clock(&self) -> Option<JdkClock>;

    /// Inserts the chunks so far into a file that is between two chunks.
    fn hand_over(&mut self, writer: &mut Writer, keeps_recording: bool) -> Result<()>;
}

/// What the writers of one run share.
pub(crate) struct Shared {
    pub diagnostics: Arc<Diagnostics>,
    pub index: Arc<FileIndex>,
    /// What `%n` stands for in the next run.
    pub next_sequence: Arc<AtomicUsize>,
    /// The number of the chunk that a writer wants the collector to begin.
    pub wanted_chunk: AtomicU64,
    pub wake_collector: Box<dyn Fn() + Send + Sync>,
    pub max_chunk_size: u64,
    /// A chunk also ends when a writer's tables of constants take this many bytes.
    pub max_constants_size: usize,
}

pub(crate) struct RecordingWriter {
    shared: Arc<Shared>,
    output: OutputFile,
    description: Description,
    /// `None` after an error or a panic. The file then keeps what was flushed before.
    recording: Option<Recording>,
    sequence: usize,
    /// The time of the last batch, and that of the current chunk's start.
    time: Duration,
    chunk_start: Duration,
    /// Whether the file holds only finished chunks.
    is_between_chunks: bool,
    pub is_live_view: bool,
    pub rolling: Option<RollingFile>,
    pub other_recorder: Option<Box<dyn ChunkSource>>,
}

impl RecordingWriter {
    pub fn new(shared: Arc<Shared>, output: OutputFile, description: Description, sequence: usize) -> Self {
        Self {
            shared,
            output,
            description,
            recording: None,
            sequence,
            time: Duration::ZERO,
            chunk_start: Duration::ZERO,
            is_between_chunks: false,
            is_live_view: false,
            rolling: None,
            other_recorder: None,
        }
    }

    /// Begins a valid, empty recording. With `appends` it follows the recording that the file holds.
    pub fn start(&mut self, now: Duration, appends: bool) -> Result<()> {
        (self.time, self.chunk_start) = (now, now);
        let output =
            OutputFile { is_replaceable: self.output.is_replaceable && !appends, ..self.output.clone() };
        self.recording = Some(output.replace(&*self.shared.diagnostics.host, |file| {
            if appends {
                // The JDK lets a constant keep its meaning from the chunk before, and each recording numbers its
                // constants from the start. So an empty chunk goes between the two recordings.
                Recording::start(file.try_clone()?, Description::default(), now)?;
            }
            Recording::start(file.try_clone()?, self.description.clone(), now)
        })?);
        Ok(())
    }

    pub fn restate(&mut self, name: &'static str, value: &str) {
        self.description.set(name, value);
        self.recording.iter_mut().for_each(|recording| recording.restate(name, value));
    }

    fn append(&mut self, recording: &mut Recording, batch: &Batch) -> Result<()> {
        if let Some(reading) = self.other_recorder.as_ref().and_then(|recorder| recorder.clock()) {
            recording.adjust_clock(reading);
            self.description.jdk_clock = Some(reading);
        }
        batch.final_events().for_each(|event| recording.accept(event));
        let flushed = self
            .shared
            .diagnostics
            .host
            .before_io(&self.output.name)
            .and_then(|()| recording.flush(batch.time));
        flushed.map_err(|error| {
            anyhow!("cannot write {}: {error}; the recording ends here and stays readable", self.output.name)
        })
    }

    fn is_chunk_full(&self, recording: &Recording) -> bool {
        recording.chunk_len() >= self.shared.max_chunk_size
            || recording.footprint() > self.shared.max_constants_size
            || self.is_live_view && self.time >= self.chunk_start + MAX_LIVE_VIEW_CHUNK_TIME
    }

    fn insert_other_chunks(&mut self, keeps_recording: bool) {
        if let Some((recorder, recording)) = self.other_recorder.as_mut().zip(self.recording.as_mut()) {
            self.shared.diagnostics.check(recorder.hand_over(recording.writer(), keeps_recording));
        }
    }

    /// Runs a step of the rolling buffer's trimming, which may replace the file.
    fn trim(
        &mut self,
        step: impl FnOnce(&mut RollingFile, &mut Arc<std::fs::File>, &mut Writer) -> Result<()>,
    ) {
        let Some((rolling, recording)) = self.rolling.as_mut().zip(self.recording.as_mut()) else { return };
        let outcome = step(rolling, &mut self.output.file, recording.writer());
        self.shared
            .diagnostics
            .check(outcome.with_context(|| format!("cannot shorten {}", self.output.name)));
        if let Ok(id) = self.output.file.metadata().map(|metadata| FileId::from(&metadata))
            && id != self.output.id
        {
            self.shared.index.add_open(id, Format::Jfr);
            self.shared.index.remove_open(std::mem::replace(&mut self.output.id, id));
        }
    }

    /// All that is on disk. A chunk must have just ended, so that the range no longer changes.
    pub fn checkpoint(&mut self) -> Result<RetainedChunks> {
        ensure!(self.is_between_chunks, "writing {} has fallen behind; try again", self.output.name);
        if self.rolling.is_none() {
            self.insert_other_chunks(true);
        }
        self.retained_chunks()
    }

    fn retained_chunks(&self) -> Result<RetainedChunks> {
        let file = &self.output.file;
        let latest = self
            .rolling
            .as_ref()
            .map_or_else(|| FileRange::to_end(file, 0), |rolling| rolling.retained(file, 0));
        Ok(RetainedChunks { earlier: self.shared.index.finished_recordings(), latest: latest? })
    }

    /// Moves on to the next period's file. The recording goes on there, so that files can be joined with `cat`.
    pub fn rotate(&mut self) -> Result<()> {
        ensure!(
            self.is_between_chunks,
            "writing {} has fallen behind, so that file covers the next period too",
            self.output.name
        );
        let shared = self.shared.clone();
        let host = &*shared.diagnostics.host;
        let next = self.output.successor(host, self.sequence + 1).context("the current files stay in use")?;
        self.sequence += 1;
        shared.next_sequence.fetch_max(self.sequence + 1, Ordering::Relaxed);
        self.insert_other_chunks(true);
        shared.index.rotate(&std::mem::replace(&mut self.output, next.clone()), &next);
        self.is_between_chunks = false;
        let Some(mut recording) = self.recording.take() else { return self.start(self.time, false) };
        next.replace(host, |file| {
            recording.writer().move_to(file.try_clone()?, 0);
            recording.flush(self.time)
        })?;
        self.recording = Some(recording);
        Ok(())
    }

    pub fn finish(&mut self) -> Result<RetainedChunks> {
        if !self.is_between_chunks {
            self.recording.iter_mut().for_each(|recording| recording.accept(Event::EndChunk));
        }
        self.insert_other_chunks(false);
        self.trim(RollingFile::trim_now);
        self.shared.diagnostics.check(self.shared.index.delete_expired(&self.shared.diagnostics));
        self.retained_chunks()
    }
}

impl BatchWriter for RecordingWriter {
    fn write_batch(&mut self, batch: &Batch, chunk: u64) -> Result<()> {
        (self.time, self.is_between_chunks) = (batch.time, batch.ends_chunk);
        let Some(mut recording) = self.recording.take() else { return Ok(()) };
        let appended = self.append(&mut recording, batch);
        if self.is_live_view {
            let file = self.output.file.metadata();
            if appended.is_err() || !file.is_ok_and(|file| file.blocks() * 512 < MAX_UNREAD_BYTES) {
                return Ok(());
            }
        }
        appended?;
        self.shared.index.set_size(self.output.id, recording.writer().chunk_offset() + recording.chunk_len());
        if batch.ends_chunk {
            recording.accept(Event::EndChunk);
            self.chunk_start = batch.time;
        } else if self.is_chunk_full(&recording) {
            self.shared.wanted_chunk.fetch_max(chunk + 1, Ordering::Relaxed);
            (self.shared.wake_collector)();
        }
        self.recording = Some(recording);

        self.trim(|rolling, file, writer| rolling.finish_trim(file, writer, Duration::ZERO));
        if batch.ends_chunk && self.rolling.is_some() {
            self.insert_other_chunks(true);
            self.trim(|rolling, file, _| Ok(rolling.begin_trim(file)?));
        }
        if self.is_live_view { Ok(()) } else { self.shared.index.delete_expired(&self.shared.diagnostics) }
    }
}

impl Drop for RecordingWriter {
    /// A launcher or a snapshot may keep the file open, and with it the lock.
    fn drop(&mut self) {
        jvmprof_control::disclaim(&self.output.file);
    }
}
