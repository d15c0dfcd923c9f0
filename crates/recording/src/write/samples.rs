//! Each kind of sample, and collections, as the events that existing viewers know.

use std::time::Duration;

use jvmprof_jfr::TypeId;

use super::constants::NULL;
use super::schema::{self, ThreadState};
use super::{Recording, nanos};
use jvmprof_model::{GcEvent, Labels, ParkLimit, Payload, Sample};

/// What the JDK writes for a time that does not apply.
const NO_TIME: u64 = i64::MIN as u64;

impl Recording {
    fn longs(&mut self, kind: TypeId, time: Duration, values: &[u64]) {
        self.writer
            .event(kind, self.ticks(time), |fields| values.iter().for_each(|&value| _ = fields.long(value)));
    }

    /// For samples whose weight follows neither from their event nor from the settings.
    fn state_weight(&mut self, thread: u64, sample: &Sample) {
        let kind = sample.payload.kind();
        if self.weights.insert((thread, kind), sample.weight) != Some(sample.weight) {
            self.writer.event(schema::SAMPLE_WEIGHT, self.ticks(sample.time), |fields| {
                fields
                    .long(thread)
                    .string(Self::name_of(&self.description.metrics, kind))
                    .long(sample.weight);
            });
        }
    }

    fn state_labels(&mut self, thread: u64, sample: &Sample) {
        let earlier = match sample.labels {
            Some(labels) => self.labelled.insert(thread, labels),
            None => self.labelled.remove(&thread),
        };
        if earlier != sample.labels {
            let none = Labels::default();
            let labels = sample.labels.and_then(|id| self.labels.get(&id)).unwrap_or(&none);
            self.writer.event(schema::LABELS, self.ticks(sample.time), |fields| {
                fields.long(thread).long(labels.iter().len() as u64);
                labels.iter().for_each(|(key, _)| _ = fields.string(key));
                fields.long(labels.iter().len() as u64);
                labels.iter().for_each(|(_, value)| _ = fields.string(value));
            });
        }
    }

    pub(super) fn collection(&mut self, collection: &GcEvent) {
        let span = self.clock.spans();
        let GcEvent { id, start, duration, .. } = *collection;
        self.writer.event(schema::GARBAGE_COLLECTION, self.ticks(start), |fields| {
            fields.long(span(duration)).long(id).string(&collection.collector).string(&collection.cause);
            fields.long(span(collection.paused())).long(span(collection.longest_pause()));
        });
        for (time, when, used) in [
            (start, "Before GC", collection.heap_before),
            (start + duration, "After GC", collection.heap_after),
        ] {
            if let Some(used) = used {
                self.writer.event(schema::HEAP_SUMMARY, self.ticks(time), |fields| {
                    _ = fields.long(id).string(when).long(used)
                });
            }
        }
    }

    pub(super) fn sample(&mut self, sample: Sample) {
        let Sample { time, weight, count, .. } = sample;
        let (thread, stack) = (self.constants.thread_key(sample.thread), sample.stack.0.into());
        let class = sample.payload.class().map_or(NULL, |class| self.constants.class_key(class));
        self.state_labels(thread, &sample);
        let ticks = self.clock.spans();
        match sample.payload {
            Payload::Plain(kind) => {
                self.state_weight(thread, &sample);
                // Other readers count events, so each period that ended gets one.
                for _ in 0..count {
                    self.longs(
                        schema::plain_event(kind),
                        time,
                        &[thread, stack, ThreadState::OfExecution as u64],
                    );
                }
            }
            Payload::Wall { is_running, is_of_subset, span } => {
                let state = if is_running { ThreadState::Runnable } else { ThreadState::Sleeping } as u64;
                if self.description.unbatched && !is_of_subset {
                    for index in 0..count {
                        let time = time + span.mul_f64(index as f64 / (count - 1).max(1) as f64);
                        self.longs(schema::EXECUTION_SAMPLE, time, &[thread, stack, state]);
                    }
                } else {
                    self.longs(schema::WALL_CLOCK_SAMPLE, time, &[thread, stack, state, count, ticks(span)]);
                }
            }
            // Viewers weigh these by the size of the TLAB.
            Payload::Allocation { size, .. } => {
                self.longs(schema::ALLOCATION, time, &[thread, stack, class, size, weight])
            }
            Payload::Live { size, allocated, .. } => {
                self.state_weight(thread, &sample);
                self.longs(schema::LIVE_OBJECT, time, &[thread, stack, class, size, self.ticks(allocated)]);
            }
            Payload::Monitor(wait) => {
                let owner = wait.owner.map_or(NULL, |owner| self.constants.thread_key(owner));
                self.longs(
                    schema::MONITOR_ENTER,
                    time,
                    &[ticks(wait.duration), thread, stack, class, owner, wait.address],
                );
            }
            Payload::Park(wait, limit) => {
                if let Some(owner) = wait.owner {
                    self.longs(schema::LOCK_OWNER, time, &[thread, self.constants.thread_key(owner)]);
                }
                let (timeout, until) = match limit {
                    ParkLimit::None => (NO_TIME, NO_TIME),
                    ParkLimit::After(timeout) => (nanos(timeout), NO_TIME),
                    ParkLimit::At(deadline) => (NO_TIME, deadline.as_millis() as u64),
                };
                let values = [ticks(wait.duration), thread, stack, class, timeout, until, wait.address];
                self.longs(schema::THREAD_PARK, time, &values);
            }
            Payload::Call(method) => self.longs(
                schema::METHOD_TRACE,
                time,
                &[ticks(Duration::from_nanos(weight)), thread, stack, method.0.into()],
            ),
        }
    }
}
