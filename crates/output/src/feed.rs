//! Passing batches to one writer thread, and accounting for the batches that it has no room for.
//!
//! A batch uses ids that earlier batches of its chunk have defined. So an output that misses one batch misses the rest
//! of the chunk too. It rejoins the stream at the end of a chunk, with an accounting event for all that it has missed.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use jvmprof_model::{Accounting, Batch, Event, SampleKind, Sink};

use crate::diagnostics::Diagnostics;
use crate::host::lock;
use crate::writer_thread::WriterThread;

/// How long the collector waits for a writer that is merely behind. The ring buffers cover a longer pause than this.
const MAX_WAIT_FOR_ROOM: Duration = Duration::from_millis(200);

pub(crate) trait BatchWriter: Send + 'static {
    /// `chunk` counts the run's chunks from 0.
    fn write_batch(&mut self, batch: &Batch, chunk: u64) -> Result<()>;
}

/// The samples that an output has missed since it last received a batch.
#[derive(Clone, Copy, Default)]
struct Gap {
    missed: [Option<Accounting>; SampleKind::COUNT],
    end: Duration,
}

impl Gap {
    /// Returns how many recorded samples the batch holds.
    fn add(&mut self, batch: &Batch) -> u64 {
        let mut recorded = 0;
        for event in batch.final_events() {
            if let Event::Accounting(_, kind, lost) = event {
                let (dropped, process_cpu_time) = (lost.dropped + lost.recorded, lost.process_cpu_time);
                *self.missed[kind as usize].get_or_insert_default() +=
                    Accounting { dropped, process_cpu_time, ..Accounting::default() };
                recorded += lost.recorded;
            }
        }
        self.end = batch.time;
        recorded
    }

    fn into_batch(self, ends_chunk: bool) -> Batch {
        let mut batch = Batch::default();
        (batch.time, batch.ends_chunk) = (self.end, ends_chunk);
        let missed = SampleKind::ALL.into_iter().zip(self.missed);
        let events = missed.filter_map(|(kind, missed)| Some(Event::Accounting(self.end, kind, missed?)));
        events.for_each(|event| batch.accept(event));
        batch
    }
}

/// Counts a batch's bytes as queued until the writer is done with the batch.
struct Queued(Arc<AtomicUsize>, usize);

impl Drop for Queued {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

pub(crate) struct Feed<Writer: 'static> {
    pub thread: WriterThread<Writer>,
    max_queued_bytes: usize,
    queued_bytes: Arc<AtomicUsize>,
    gap: Mutex<Option<Gap>>,
    missed_samples: AtomicU64,
}

impl<Writer: BatchWriter> Feed<Writer> {
    pub fn new(thread: WriterThread<Writer>, max_queued_bytes: usize) -> Self {
        let (queued_bytes, gap, missed_samples) = Default::default();
        Self { thread, max_queued_bytes, queued_bytes, gap, missed_samples }
    }

    fn has_room(&self) -> bool {
        self.queued_bytes.load(Ordering::Relaxed) < self.max_queued_bytes
            && self.thread.has_room_for_a_batch()
    }

    fn wait_for_room(&self) -> bool {
        let deadline = Instant::now() + MAX_WAIT_FOR_ROOM;
        while !self.has_room() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.has_room()
    }

    fn post(&self, batch: Arc<Batch>, chunk: u64) -> bool {
        self.queued_bytes.fetch_add(batch.footprint(), Ordering::Relaxed);
        let queued = Queued(self.queued_bytes.clone(), batch.footprint());
        self.thread.post(move |writer| {
            let _queued = queued;
            writer.write_batch(&batch, chunk)
        })
    }

    /// Only the collector thread calls this.
    pub fn send(&self, batch: &Arc<Batch>, chunk: u64, diagnostics: &Diagnostics) {
        let earlier_gap = *lock(&self.gap);
        if earlier_gap.is_none() && self.wait_for_room() && self.post(batch.clone(), chunk) {
            return;
        }
        let mut gap = earlier_gap.unwrap_or_default();
        self.missed_samples.fetch_add(gap.add(batch), Ordering::Relaxed);
        let has_rejoined =
            batch.ends_chunk && self.has_room() && self.post(gap.into_batch(true).into(), chunk);
        *lock(&self.gap) = (!has_rejoined).then_some(gap);
        if earlier_gap.is_none() && !self.thread.exited.is_settled() {
            diagnostics.warn(format!(
                "writing {} has fallen behind, so it lacks some samples, which count as dropped; use a faster disk, or raise memlimit=",
                self.thread.name
            ));
        }
    }

    /// Whether the writer has caught up after a gap, and needs a new chunk to rejoin the stream.
    pub fn wants_new_chunk(&self) -> bool {
        lock(&self.gap).is_some() && self.queued_bytes.load(Ordering::Relaxed) == 0 && self.has_room()
    }

    /// How many recorded samples the writer never received.
    pub fn missed_samples(&self) -> u64 {
        self.missed_samples.load(Ordering::Relaxed)
    }

    /// Has the writer account for a gap that is still open, run `last_job` and exit.
    pub fn close(&self, last_job: impl FnOnce(&mut Writer) -> Result<()> + Send + 'static) {
        let gap = lock(&self.gap).take();
        self.thread.close(move |writer| {
            let accounted = gap.map_or(Ok(()), |gap| writer.write_batch(&gap.into_batch(true), 0));
            last_job(writer).and(accounted)
        });
    }
}
