//! One round of the collector's work, and when to flush and to start a new chunk.

use std::mem;
use std::time::Duration;

use jvmprof_model::{Accounting, Event, Metric, SampleKind, Sink};
use jvmprof_sampler::clock;
use jvmprof_sampler::record::Record;
use jvmprof_sampler::ring::Ring;
use jvmprof_sampler::session::Session;

use crate::labels::KnownLabels;
use crate::live::LiveObjects;
use crate::stacks::Stacks;
use crate::threads::Threads;
use crate::{Outputs, Vm};
use jvmprof_symbols::Symbols;

/// With the wait for a round on top, a killed JVM loses less than a second.
const FLUSH_PERIOD: Duration = Duration::from_millis(500);
/// A live view parses the whole of the current chunk each time that it looks.
const LONGEST_WATCHED_CHUNK: Duration = Duration::from_secs(20);
const LARGEST_PENDING_WRITE: usize = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes, of which a half is the profile's, a quarter for Java names and a quarter for ids.
    pub memory: usize,
    pub chunk_size: u64,
    pub chunk_time: Duration,
}

impl Limits {
    pub fn profile_memory(&self) -> usize {
        self.memory / 2
    }
}

pub struct Collector<V> {
    pub(crate) vm: V,
    pub outputs: Outputs,
    limits: Limits,
    pub(crate) stacks: Stacks,
    pub(crate) threads: Threads,
    pub(crate) labels: KnownLabels,
    pub(crate) live: LiveObjects,
    /// Since the last flush, for each measure that the run takes.
    pub(crate) accounting: [Option<Accounting>; SampleKind::COUNT],
    flushed: Duration,
    process_cpu_at_flush: Duration,
    chunk_start: Duration,
}

impl<V: Vm> Collector<V> {
    pub fn new(
        vm: V,
        symbols: Symbols,
        mut outputs: Outputs,
        limits: Limits,
        metrics: &[Metric],
        now: Duration,
    ) -> Self {
        let mut accounting = [None; SampleKind::COUNT];
        outputs.accept(Event::Start(now));
        // Live objects are accounted for when they are reported.
        for metric in metrics.iter().filter(|metric| metric.kind != SampleKind::Live) {
            accounting[metric.kind as usize] = Some(Accounting::default());
        }
        Self {
            vm,
            outputs,
            limits,
            stacks: Stacks::new(symbols),
            threads: Threads::default(),
            labels: KnownLabels::default(),
            live: LiveObjects::new(limits.memory / 4),
            accounting,
            flushed: now,
            process_cpu_at_flush: clock::process_cpu(),
            chunk_start: now,
        }
    }

    /// Takes what the rings hold, and flushes if that is due.
    pub fn round(&mut self, session: &Session) {
        self.drain(session);
        let now = clock::now();
        if now >= self.flushed + FLUSH_PERIOD.min(self.limits.chunk_time) {
            self.flush_and_rotate(false);
        }
    }

    /// Brings every output up to this moment.
    pub fn catch_up(&mut self, session: &Session) {
        self.drain(session);
        self.flush();
    }

    /// Takes what the rings hold.
    pub fn drain(&mut self, session: &Session) {
        let now = clock::now();
        // Only what was sampled before the libraries are listed is taken, so that the list covers it.
        let ends: Vec<_> = session.rings().map(Ring::end).collect();
        if self.stacks.symbols.refresh(now, || self.vm.departures()) {
            self.stacks.forget_addresses();
        }
        self.stacks.symbols.supply(&session.debug_frames);
        for (ring, end) in session.rings().zip(ends) {
            ring.drain(end, |words| {
                Record::parse(words).into_iter().for_each(|record| self.take(record, now))
            });
        }
        for source in SampleKind::ALL {
            if let Some(accounting) = &mut self.accounting[source as usize] {
                accounting.dropped += session.take_dropped(source);
            }
        }
        if self.stacks.java.trim(self.limits.memory / 4) {
            session.forget_names();
            self.stacks.keep_names(self.live.frames(), &mut self.vm);
        }
    }

    /// Flushes, or starts a new chunk, if memory calls for that. No id may be held across this.
    pub(crate) fn make_room(&mut self) {
        // The next entry may double a table, so the ids get half of their quarter.
        let of_recordings: usize = self.outputs.recordings().map(|recording| recording.footprint()).sum();
        let is_full =
            self.stacks.footprint() + self.threads.footprint() + self.labels.footprint() + of_recordings
                > self.limits.memory / 8;
        if is_full
            || self.outputs.recordings().any(|recording| recording.pending_len() > LARGEST_PENDING_WRITE)
        {
            self.flush_and_rotate(is_full);
        }
    }

    fn flush(&mut self) {
        let process_cpu = clock::process_cpu();
        let process_cpu_time = process_cpu - mem::replace(&mut self.process_cpu_at_flush, process_cpu);
        let now = clock::now();
        let elapsed = now - mem::replace(&mut self.flushed, now);
        self.outputs.profiles().for_each(|profile| profile.origin.duration += elapsed);
        for kind in SampleKind::ALL {
            if let Some(accounting) = self.accounting[kind as usize].as_mut().map(mem::take) {
                self.outputs.accept(Event::Accounting(
                    self.flushed,
                    kind,
                    Accounting { process_cpu_time, ..accounting },
                ));
            }
        }
        self.outputs.flush(self.flushed);
    }

    fn flush_and_rotate(&mut self, out_of_memory: bool) {
        self.flush();
        if out_of_memory
            || self.flushed >= self.chunk_start + self.limits.chunk_time
            || !self.outputs.watched.is_empty() && self.flushed >= self.chunk_start + LONGEST_WATCHED_CHUNK
            || self.outputs.recordings().any(|recording| recording.chunk_len() >= self.limits.chunk_size)
        {
            self.forget();
        }
    }

    /// Takes what the rings hold and finishes the chunk, at the time that it returns. Until the next round no id is
    /// in use, so outputs may be swapped.
    pub fn end_chunk(&mut self, session: &Session) -> Duration {
        self.catch_up(session);
        self.forget();
        self.flushed
    }

    fn forget(&mut self) {
        self.outputs.accept(Event::EndChunk);
        self.stacks.forget();
        self.threads.forget();
        self.labels.forget();
        self.chunk_start = self.flushed;
    }
}
