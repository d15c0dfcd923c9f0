//! Turns the records of every engine into the model's events.

use std::time::Duration;

use foldhash::HashSet;
use jvmprof_model::idle;
use jvmprof_model::jit::{self, JitEvent};
use jvmprof_model::{
    Accounting, Event, GcEvent, Method, MethodId, Payload, ProcessSample, Sample, SampleKind, Sink, Thread,
    ThreadId, Timing, VirtualThread, Wait,
};
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::{self as raw, LockOwner};
use jvmprof_sampler::record::{RawSample, Record, SampleHeader};

use crate::live::LiveObject;
use crate::stacks::InternedStack;
use crate::staging::StagedRecords;
use crate::threads::{NAME_TTL, SLEEPING_NAME_TTL};
use crate::{Collector, Reference};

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

fn is_asleep(payload: raw::Payload) -> bool {
    matches!(payload, raw::Payload::Wall { is_running: false, .. })
}

fn name_ttl(payload: raw::Payload) -> Duration {
    if is_asleep(payload) { SLEEPING_NAME_TTL } else { NAME_TTL }
}

impl Collector {
    /// Moves the staged records into the current batch.
    pub(crate) fn add_records(&mut self, staged: &mut StagedRecords, now: Duration) {
        let stale_thread = |record| {
            let (key, ttl) = match record {
                Record::Sample(RawSample { header, .. }) => (header.thread, name_ttl(header.payload)),
                Record::Marker(header, _) => (header.thread, NAME_TTL),
                Record::Definition(_) => return None,
            };
            self.threads.is_stale(key, now.saturating_sub(ttl)).then_some(key)
        };
        let stale: HashSet<_> = staged.iter().filter_map(stale_thread).collect();
        self.resolver.prefetch_threads(&Vec::from_iter(stale));
        staged.iter().for_each(|record| self.add_record(record, now));
        staged.clear();
    }

    fn add_record(&mut self, record: Record, now: Duration) {
        match record {
            Record::Sample(sample) => _ = self.add_raw_sample(sample, now),
            Record::Marker(header, text) => _ = self.add_marker(header, text, now),
            Record::Definition(definition) => {
                _ = self.stacks.java.get(definition.key, || Some(definition.into()))
            }
        }
        self.make_room();
    }

    fn add_raw_sample(&mut self, raw: RawSample, now: Duration) -> Option<()> {
        let SampleHeader { time, weight, count, payload, .. } = raw.header;
        // A JVM callback that began during an earlier run may write a kind of sample that this run does not take.
        // Runs without lock samples have snapshots of the blocked threads too.
        let is_blocked = matches!(payload, raw::Payload::Blocked(_));
        let kind =
            Some(payload.kind()).filter(|&kind| is_blocked || self.accounting[kind as usize].is_some())?;
        if self.stacks.symbols.travel(if is_asleep(payload) { now } else { time }) {
            self.stacks.clear_address_caches();
        }
        let stack = self.stacks.intern(raw.frames, &mut *self.resolver, &mut self.batch);
        (kind != SampleKind::Lock || !stack.is_idle && !raw.class.iter().eq(idle::POOL.bytes()))
            .then_some(())?;
        let stale_before = now.saturating_sub(name_ttl(payload));
        let thread = self.threads.id(
            raw.header.thread,
            raw.mounted,
            [time, stale_before, now],
            &mut *self.resolver,
            &mut self.batch,
        );

        self.track(&raw);
        if self.rate_limits[kind as usize].as_mut().is_some_and(|limit| !is_blocked && !limit.admits(count)) {
            self.accounting[kind as usize].as_mut()?.dropped += u64::from(count);
            return None;
        }

        let sample = Sample {
            time,
            thread,
            stack: stack.id,
            labels: self.labels.id(&raw.labels.iter().collect::<Vec<_>>(), &mut self.batch),
            weight,
            count: count.into(),
            payload: self.payload(&raw, stack, now),
            site: raw.site.and_then(|site| self.code.as_mut()?.add(site, raw.frames, count.into())),
        };
        self.add_sample(sample, stack);
        Some(())
    }

    /// Begins to track the object or the native block of an allocation sample, if the agent has made a reference to it.
    fn track(&mut self, sample: &RawSample) {
        let (table, reference, address, size) = match sample.header.payload {
            raw::Payload::Allocation { size, class: raw::Object { weak_reference: word @ 1.. } } => {
                (&mut self.live, Reference::Object(word), 0, size)
            }
            raw::Payload::NativeAllocation { block, reference: word @ 1.. } => {
                (&mut self.native_blocks, Reference::Block(word), block.address, block.size)
            }
            _ => return,
        };
        let SampleHeader { time: allocated, thread, weight, .. } = sample.header;
        let object = LiveObject {
            reference,
            allocated,
            size,
            weight,
            class: sample.class.iter().collect(),
            address,
            thread: self.threads.describe(thread, sample.mounted),
            labels: sample.labels.iter().collect(),
            frames: sample.frames.into(),
        };
        table.add(object, &mut *self.resolver);
    }

    pub(crate) fn add_sample(&mut self, sample: Sample, stack: InternedStack) {
        self.batch.accept(Event::Sample(sample));
        let counts = !matches!(sample.payload, Payload::NativeLeak { is_in_tail: true, .. });
        if let Some(accounting) = self.accounting[sample.payload.kind() as usize].as_mut().filter(|_| counts)
        {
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
            raw::Payload::Blocked(waited) => Payload::Blocked(wait(waited)),
            raw::Payload::Park(waited, limit) => Payload::Park(wait(waited), limit),
            raw::Payload::Live { size, allocated, .. } => {
                Payload::Live { class: self.stacks.class(&class, &mut self.batch), size, allocated }
            }
            raw::Payload::Allocation { size, .. } => {
                Payload::Allocation { class: self.stacks.class(&class, &mut self.batch), size }
            }
            raw::Payload::NativeAllocation { block, .. } => Payload::NativeAllocation { block, reference: 0 },
            raw::Payload::NativeLeak { block, allocated, is_in_tail } => {
                Payload::NativeLeak { block, allocated, is_in_tail }
            }
            raw::Payload::NativeLock { address, duration } => Payload::NativeLock { address, duration },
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

    /// Begins a snapshot of the blocked threads. Its samples follow through the ring buffers.
    pub fn begin_blocked_threads(&mut self) {
        self.batch.accept(Event::Snapshot(clock::now(), SampleKind::Lock));
    }

    pub fn report_process(&mut self, process: &ProcessSample) {
        self.batch.accept(Event::Process(process));
        self.make_room();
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
