//! Turns the records of every engine into the model's events.

use std::time::Duration;

use jvmprof_model::idle;
use jvmprof_model::jit::{self, JitEvent};
use jvmprof_model::{
    Accounting, Event, GcEvent, Method, MethodId, Payload, Sample, SampleKind, Sink, Thread, ThreadId,
    Timing, VirtualThread, Wait,
};
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::{self as raw, LockOwner};
use jvmprof_sampler::record::{RawSample, Record, SampleHeader};

use crate::Collector;
use crate::live::{LiveObject, LiveObjects};
use crate::stacks::InternedStack;
use crate::threads::{NAME_TTL, SLEEPING_NAME_TTL};

fn accounting_of(sample: &Sample, stack: InternedStack) -> Accounting {
    let recorded = sample.count;
    let failed_walks = if stack.failed { recorded } else { 0 };
    Accounting {
        recorded,
        failed_walks,
        weight: sample.weight.saturating_mul(recorded),
        ..Accounting::default()
    }
}

/// Describes one snapshot of the live objects.
#[derive(Clone, Copy)]
pub struct LiveSnapshot {
    /// Whether a full collection has just run.
    pub is_exact: bool,
    /// A recording cannot replace a snapshot that it has written, so it gets only the one that ends its file.
    pub ends_file: bool,
    pub is_last: bool,
}

impl Collector {
    pub(crate) fn add_record(&mut self, record: Record, now: Duration) {
        match record {
            Record::Sample(sample) => _ = self.add_raw_sample(sample, now),
            Record::Definition(definition) => {
                _ = self.stacks.java.get(definition.key, || Some(definition.into()))
            }
        }
        self.make_room();
    }

    fn add_raw_sample(&mut self, raw: RawSample, now: Duration) -> Option<()> {
        let SampleHeader { time, weight, count, payload, .. } = raw.header;
        // A JVM callback that began during an earlier run may write a kind of sample that this run does not take.
        let kind = Some(payload.kind()).filter(|&kind| self.accounting[kind as usize].is_some())?;
        let is_asleep = matches!(payload, raw::Payload::Wall { is_running: false, .. });
        if self.stacks.symbols.travel(if is_asleep { now } else { time }) {
            self.stacks.clear_address_caches();
        }
        let stack = self.stacks.intern(raw.frames, &mut *self.resolver, &mut self.batch);
        (kind != SampleKind::Lock || !stack.is_idle && !raw.class.iter().eq(idle::POOL.bytes()))
            .then_some(())?;
        let stale_before = now.saturating_sub(if is_asleep { SLEEPING_NAME_TTL } else { NAME_TTL });
        let thread = self.threads.id(
            raw.header.thread,
            raw.mounted,
            [time, stale_before, now],
            &mut *self.resolver,
            &mut self.batch,
        );

        let sample = Sample {
            time,
            thread,
            stack: stack.id,
            labels: self.labels.id(&raw.labels.iter().collect::<Vec<_>>(), &mut self.batch),
            weight,
            count: count.into(),
            payload: self.payload(&raw, stack, now),
        };
        self.add_sample(sample, stack);
        Some(())
    }

    fn add_sample(&mut self, sample: Sample, stack: InternedStack) {
        self.batch.accept(Event::Sample(sample));
        if let Some(accounting) = &mut self.accounting[sample.payload.kind() as usize] {
            *accounting += accounting_of(&sample, stack);
        }
    }

    fn payload(
        &mut self,
        sample: &RawSample,
        stack: InternedStack,
        now: Duration,
    ) -> Payload<MethodId, Option<ThreadId>> {
        let class: Vec<u8> = sample.class.iter().collect();
        let mut wait = |raw::Wait { duration, owner, address, .. }| {
            let class = self.stacks.class(&class, &mut self.batch);
            Wait { class, duration, owner: self.owner(owner, sample.header.time, now), address }
        };
        match sample.header.payload {
            raw::Payload::Plain(kind) => Payload::Plain(kind),
            raw::Payload::Wall { is_running, is_of_subset, span } => {
                Payload::Wall { is_running, is_of_subset, span }
            }
            raw::Payload::Call(_) => Payload::Call(stack.leaf),
            raw::Payload::Monitor(waited) => Payload::Monitor(wait(waited)),
            raw::Payload::Park(waited, limit) => Payload::Park(wait(waited), limit),
            raw::Payload::Live { size, allocated, .. } => {
                Payload::Live { class: self.stacks.class(&class, &mut self.batch), size, allocated }
            }
            raw::Payload::Allocation { size, class: raw::Object { weak_reference: reference } } => {
                let payload = Payload::Allocation { class: self.stacks.class(&class, &mut self.batch), size };
                if reference != 0 {
                    let SampleHeader { time: allocated, thread, weight, .. } = sample.header;
                    let (thread, frames) =
                        (self.threads.describe(thread, sample.mounted), sample.frames.into());
                    let object = LiveObject {
                        reference,
                        allocated,
                        size,
                        weight,
                        class: class.into(),
                        thread,
                        labels: sample.labels.iter().collect(),
                        frames,
                    };
                    self.live.add(object, &mut *self.resolver);
                }
                payload
            }
        }
    }

    fn owner(&mut self, owner: LockOwner, time: Duration, now: Duration) -> Option<ThreadId> {
        match (self.resolver.key_of(owner), owner) {
            (Some(key), _) => {
                let times = [time, now.saturating_sub(NAME_TTL), now];
                Some(self.threads.id(key, None, times, &mut *self.resolver, &mut self.batch))
            }
            (None, LockOwner::JavaThread(id)) => Some(self.threads.intern_without_key(
                &Thread::unmounted(VirtualThread { id, name: "".into() }),
                &mut self.batch,
            )),
            (None, _) => None,
        }
    }

    /// Sends a snapshot of the sampled objects that are still alive, which replaces any earlier snapshot.
    pub fn report_live(&mut self, LiveSnapshot { is_exact, ends_file, is_last }: LiveSnapshot) {
        let mut live = std::mem::replace(&mut self.live, LiveObjects::new(0));
        live.purge(&mut *self.resolver);
        self.flush(false);
        (self.batch.begins_live_snapshot, self.batch.has_interim_live_objects) = (true, !ends_file);
        self.accounting[SampleKind::Live as usize] = Some(Accounting::default());
        let time = clock::now();
        for object in live.survivors(is_exact) {
            let stack = self.stacks.intern(&object.frames, &mut *self.resolver, &mut self.batch);
            let class = self.stacks.class(&object.class, &mut self.batch);
            let payload = Payload::Live { class, size: object.size, allocated: object.allocated };
            let thread = self.threads.intern_without_key(&object.thread, &mut self.batch);
            let labels = self.labels.id(&object.labels, &mut self.batch);
            let sample =
                Sample { time, thread, stack: stack.id, labels, weight: object.weight, count: 1, payload };
            self.add_sample(sample, stack);
            self.make_room();
        }
        self.flush(false);
        (self.accounting[SampleKind::Live as usize], self.batch.has_interim_live_objects) = (None, false);
        if is_last {
            live.release_all(&mut *self.resolver);
        }
        self.live = live;
    }

    pub fn report_gc(&mut self, event: &GcEvent) {
        self.batch.accept(Event::Gc(event));
    }

    pub fn report_jit(&mut self, event: &JitEvent) {
        self.batch.accept(Event::Jit(jit::Source::Agent, event));
        self.make_room();
    }

    pub fn report_timing(&mut self, method: &Method, timing: Timing) {
        let method = self.stacks.frame_of(method, &mut self.batch).method;
        self.batch.accept(Event::Timing(clock::now(), method, timing));
        self.make_room();
    }
}
