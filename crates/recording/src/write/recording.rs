//! The sink that writes a JFR file.

use std::fs::File;
use std::io;
use std::time::Duration;

use jvmprof_jfr::Writer;
use jvmprof_model::{
    Accounting, Event, Execution, Frame, MethodId, SampleKind, Sink, Stack, StackId, Timing,
};

use super::clock::{JdkClock, TickClock, nanos};
use super::constants::{Constants, NULL};
use super::description::Description;
use super::samples::{SampleWriter, ThreadStates};
use super::{code, gc, jit, markers, schema};

/// A sink that writes the event stream to a JFR file, which is valid after each flush.
pub struct Recording {
    writer: Writer,
    constants: Constants,
    description: Description,
    threads: ThreadStates,
    clock: TickClock,
    /// The time of the last flush.
    flushed: Duration,
}

impl Recording {
    /// Appends a valid, empty recording to `file`. `now` is on the sample clock.
    pub fn start(file: File, description: Description, now: Duration) -> io::Result<Self> {
        let clock = TickClock::new(now, description.jdk_clock);
        // Mission Control would not recognise the JDK's events of these types, which have more fields than ours.
        let omitted = [schema::GARBAGE_COLLECTION, schema::HEAP_SUMMARY];
        let mut types = schema::all_types();
        types.retain(|kind| !description.omits_gc_events || !omitted.contains(&kind.id));
        types.retain(|kind| description.has_code || !schema::is_of_code(kind.id));
        // Mission Control keeps the events of only one layout for each name.
        for kind in
            types.iter_mut().filter(|kind| description.has_long_settings && kind.id == schema::ACTIVE_SETTING)
        {
            kind.fields = schema::LONG_SETTING;
        }
        let writer = Writer::new(file, &types, clock.clock(now))?;
        let mut recording = Self {
            writer,
            constants: Constants::default(),
            description,
            threads: ThreadStates::default(),
            clock,
            flushed: now,
        };
        recording.fill_new_chunk();
        recording.flush(now).map(|()| recording)
    }

    fn ticks(&self, time: Duration) -> u64 {
        self.clock.ticks(time)
    }

    pub fn adjust_clock(&mut self, reading: JdkClock) {
        self.clock.adjust(reading);
    }

    /// The underlying writer, for moving the file or inserting other chunks between two of this recording's.
    pub fn writer(&mut self) -> &mut Writer {
        &mut self.writer
    }

    fn fill_new_chunk(&mut self) {
        self.constants.restart(&mut self.writer);
        self.threads = ThreadStates::default();
        (0..self.description.settings.len()).for_each(|index| self.write_setting(index));
    }

    fn write_setting(&mut self, index: usize) {
        let (name, value) = &self.description.settings[index];
        self.writer.event(schema::ACTIVE_SETTING, self.ticks(self.flushed), |fields| {
            if self.description.has_long_settings {
                fields.long(0).long(NULL).long(NULL);
            }
            fields.long(schema::EXECUTION_SAMPLE.0).string(name).string(value);
        });
    }

    /// Writes a setting if it is new or its value has changed.
    pub fn restate(&mut self, name: &'static str, value: &str) {
        if let Some(index) = self.description.set(name, value) {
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
        self.constants.footprint() + self.threads.footprint()
    }

    fn stack(&mut self, id: StackId, stack: &Stack) {
        self.constants.stack(&mut self.writer, id, stack);
        let tier = |frame: &Frame| {
            frame.execution.tier().and_then(|tier| char::from_digit(tier.into(), 10)).unwrap_or('-')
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

    fn accounting(&mut self, time: Duration, kind: SampleKind, amounts: Accounting) {
        self.writer.event(schema::ACCOUNTING, self.ticks(time), |fields| {
            fields.string(self.description.metric_name(kind));
            fields.long(amounts.recorded).long(amounts.dropped).long(amounts.failed_walks);
            fields.long(amounts.weight).long(nanos(amounts.process_cpu_time));
        });
    }

    fn timing(&mut self, time: Duration, method: MethodId, timing: Timing) {
        let span = self.clock.spans();
        self.writer.event(schema::METHOD_TIMING, self.ticks(time), |fields| {
            fields.long(method.0.into()).long(timing.calls);
            fields.long(span(timing.shortest)).long(span(timing.mean())).long(span(timing.longest));
        });
    }
}

impl Sink for Recording {
    /// [`Event::EndChunk`] starts a new chunk, and must come right after a flush.
    fn accept(&mut self, event: Event) {
        match event {
            Event::Method(id, method) => self.constants.method(&mut self.writer, id, method),
            Event::Stack(id, stack) => self.stack(id, stack),
            Event::Thread(id, thread) => self.constants.thread(&mut self.writer, id, thread),
            Event::Labels(id, labels) => _ = self.threads.labels.insert(id, labels.clone()),
            Event::Sample(sample) => {
                let Self { writer, threads, clock, constants, description, .. } = self;
                SampleWriter { writer, threads, clock, constants, description }.write(sample);
            }
            Event::Accounting(time, kind, amounts) => self.accounting(time, kind, amounts),
            Event::Timing(time, method, timing) => self.timing(time, method, timing),
            Event::Application(hints) => {
                // Each package ends with a semicolon, because the unnamed package has no other character.
                let packages: String = hints.packages().flat_map(|package| [package, ";"]).collect();
                self.writer.event(schema::APPLICATION_HINTS, self.ticks(self.flushed), |fields| {
                    fields.optional_string(hints.main_class.as_deref()).string(&packages);
                });
            }
            Event::Gc(_) if self.description.omits_gc_events => {}
            Event::Gc(collection) => gc::write(&mut self.writer, &self.clock, collection),
            Event::Jit(_, jit_event) => jit::write(&mut self.writer, &self.clock, jit_event),
            Event::Code(event) if self.description.has_code => {
                code::write(&mut self.writer, self.clock.ticks(self.flushed), event)
            }
            Event::Marker(marker) => {
                markers::write(&mut self.writer, &self.clock, &mut self.constants, marker)
            }
            Event::Histogram(time, histogram) => {
                markers::write_histogram(&mut self.writer, &self.clock, &mut self.constants, time, histogram)
            }
            Event::Snapshot(time, SampleKind::Lock) => {
                self.writer.event(schema::BLOCKED_SNAPSHOT, self.ticks(time), |_| ())
            }
            Event::Process(process) => markers::write_process(&mut self.writer, &self.clock, process),
            Event::Snapshot(time, SampleKind::NativeLeak) => {
                self.writer.event(schema::NATIVE_LEAK_SNAPSHOT, self.ticks(time), |_| ())
            }
            Event::Start(_) | Event::Metric(_) | Event::Snapshot(..) | Event::Code(_) => {}
            Event::EndChunk => {
                self.writer.start_chunk(self.clock.clock(self.flushed));
                self.fill_new_chunk();
            }
        }
    }
}
