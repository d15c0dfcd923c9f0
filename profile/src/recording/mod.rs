//! The stream of events as a JFR file.

mod constants;
mod schema;

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use jvmprof_jfr::{Clock, Writer};

use crate::{Accounting, Event, Execution, Frame, Sample, Sink, Stack, StackId, footprint};
use constants::Constants;

pub struct Recording {
    writer: Writer,
    constants: Constants,
    settings: Vec<(&'static str, String)>,
    /// The weight last written for each thread key in this chunk.
    weights: HashMap<u64, Duration>,
    /// The same moment on the samples' clock and on the wall clock.
    origin: (Duration, Duration),
    /// The time of the last flush.
    flushed: Duration,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Recording {
    /// Adds a valid, empty recording to `file`. `now` is on the samples' clock.
    pub fn start(file: File, settings: Vec<(&'static str, String)>, now: Duration) -> io::Result<Self> {
        let origin = (now, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let writer = Writer::new(file, schema::TYPES, Clock { ticks: 0, since_epoch: origin.1 })?;
        let mut recording = Self {
            writer,
            constants: Constants::default(),
            settings,
            weights: HashMap::default(),
            origin,
            flushed: now,
        };
        recording.fill_new_chunk();
        recording.flush(now).map(|()| recording)
    }

    /// Ticks count from the recording's start, which keeps them short.
    fn ticks(&self, time: Duration) -> u64 {
        nanos(time.saturating_sub(self.origin.0))
    }

    fn fill_new_chunk(&mut self) {
        self.constants.restart(&mut self.writer);
        self.weights = HashMap::default();
        (0..self.settings.len()).for_each(|index| self.write_setting(index));
    }

    fn write_setting(&mut self, index: usize) {
        let (name, value) = &self.settings[index];
        self.writer.event(schema::ACTIVE_SETTING, self.ticks(self.flushed), |fields| {
            fields.long(schema::EXECUTION_SAMPLE.0).string(name).string(value);
        });
    }

    /// Corrects a setting, if it has turned out to be another.
    pub fn restate(&mut self, name: &str, value: &str) {
        if let Some(index) = self.settings.iter().position(|setting| setting.0 == name && setting.1 != value)
        {
            self.settings[index].1 = value.into();
            self.write_setting(index);
        }
    }

    /// Puts everything so far in the file. After an error the file keeps what earlier flushes wrote.
    pub fn flush(&mut self, now: Duration) -> io::Result<()> {
        self.flushed = now;
        self.writer.flush(self.ticks(now))
    }

    pub fn pending_len(&self) -> usize {
        self.writer.pending_len()
    }

    pub fn chunk_len(&self) -> u64 {
        self.writer.chunk_len()
    }

    pub fn footprint(&self) -> usize {
        self.constants.footprint() + footprint::of_map(&self.weights)
    }

    fn stack(&mut self, id: StackId, stack: &Stack) {
        self.constants.stack(&mut self.writer, id, stack);
        let tier = |frame: &Frame| match frame.execution {
            Execution::Unknown => '-',
            Execution::Interpreted => '0',
            Execution::Compiled { tier } | Execution::Inlined { tier } => {
                char::from_digit(tier.into(), 10).unwrap_or('-')
            }
        };
        if stack
            .frames
            .iter()
            .any(|frame| !matches!(frame.execution, Execution::Unknown | Execution::Interpreted))
        {
            let tiers: String = stack.frames.iter().map(tier).collect();
            self.writer.event(schema::STACK_TIERS, self.ticks(self.flushed), |fields| {
                fields.long(id.0.into()).string(&tiers);
            });
        }
    }

    fn sample(&mut self, sample: Sample) {
        let (ticks, thread) = (self.ticks(sample.time), self.constants.thread_key(sample.thread));
        if self.weights.insert(thread, sample.weight) != Some(sample.weight) {
            self.writer.event(schema::SAMPLE_WEIGHT, ticks, |fields| {
                fields.long(thread).long(nanos(sample.weight));
            });
        }
        // Other readers count events, so each period that ended gets one.
        for _ in 0..sample.count {
            self.writer.event(schema::EXECUTION_SAMPLE, ticks, |fields| {
                fields.long(thread).long(sample.stack.0.into()).long(schema::CPU_STATE.0);
            });
        }
    }

    fn accounting(&mut self, time: Duration, amounts: Accounting) {
        self.writer.event(schema::ACCOUNTING, self.ticks(time), |fields| {
            fields.long(amounts.recorded).long(amounts.dropped).long(amounts.failed_walks);
            fields.long(nanos(amounts.sampled_time)).long(nanos(amounts.process_cpu_time));
        });
    }
}

impl Sink for Recording {
    /// [`Event::Forget`] starts a new chunk, and must come right after a flush.
    fn accept(&mut self, event: Event) {
        match event {
            Event::Method(id, method) => self.constants.method(&mut self.writer, id, method),
            Event::Stack(id, stack) => self.stack(id, stack),
            Event::Thread(id, thread) => self.constants.thread(&mut self.writer, id, thread),
            Event::Sample(sample) => self.sample(sample),
            Event::Accounting(time, amounts) => self.accounting(time, amounts),
            Event::Forget => {
                let ticks = self.ticks(self.flushed);
                self.writer
                    .start_chunk(Clock { ticks, since_epoch: self.origin.1 + Duration::from_nanos(ticks) });
                self.fill_new_chunk();
            }
        }
    }
}
