//! Reports the tracked Java objects and native blocks that are still alive.

use std::time::Duration;

use jvmprof_model::{Accounting, Event, MethodId, NativeBlock, Payload, Sample, SampleKind, Sink, ThreadId};
use jvmprof_sampler::clock;
use jvmprof_sampler::session::Session;

use crate::Collector;
use crate::live::{LiveObject, LiveObjects};

/// Describes one snapshot of the live objects.
#[derive(Clone, Copy)]
pub struct LiveSnapshot {
    /// The objects that were allocated before this time have met a garbage collection, so they count unless it freed them.
    pub collected_until: Duration,
    /// Other readers add up the live objects in a recording, so each file gets only one snapshot.
    pub is_for_file: bool,
}

impl Collector {
    /// Sends a snapshot of the sampled objects that are still alive, which replaces any earlier snapshot.
    pub fn report_live(&mut self, LiveSnapshot { collected_until, is_for_file }: LiveSnapshot) {
        let mut live = std::mem::take(&mut self.live);
        live.purge(&mut *self.resolver);
        self.flush(false);
        self.batch.has_interim_live_objects = !is_for_file;
        self.send_snapshot(SampleKind::Live, 0, &live, collected_until, |this, object| {
            let class = this.stacks.class(&object.class, &mut this.batch);
            Payload::Live { class, size: object.size, allocated: object.allocated }
        });
        self.batch.has_interim_live_objects = false;
        self.live = live;
    }

    /// Deletes the weak references of all sampled objects, at the end of a run.
    pub fn release_live(&mut self, session: &Session) {
        self.drain(session);
        self.live.release_all(&mut *self.resolver);
    }

    /// Sends a snapshot of the sampled native blocks that have not been freed. Any allocation that was dropped may be
    /// one of them, so those count as dropped here too.
    pub fn report_native_leaks(&mut self, tail_start: Duration) {
        let mut blocks = std::mem::take(&mut self.native_blocks);
        blocks.purge(&mut *self.resolver);
        self.flush(false);
        self.send_snapshot(
            SampleKind::NativeLeak,
            self.dropped_native_blocks,
            &blocks,
            Duration::MAX,
            |_, object| {
                let LiveObject { address, size, allocated, .. } = *object;
                Payload::NativeLeak {
                    block: NativeBlock { address, size },
                    allocated,
                    is_in_tail: allocated > tail_start,
                }
            },
        );
        self.native_blocks = blocks;
    }

    fn send_snapshot(
        &mut self,
        kind: SampleKind,
        dropped: u64,
        table: &LiveObjects,
        collected_until: Duration,
        payload: impl Fn(&mut Self, &LiveObject) -> Payload<MethodId, Option<ThreadId>>,
    ) {
        let time = clock::now();
        self.batch.accept(Event::Snapshot(time, kind));
        self.accounting[kind as usize] = Some(Accounting { dropped, ..Accounting::default() });
        for object in table.survivors(collected_until) {
            let stack = self.stacks.intern(&object.frames, &mut *self.resolver, &mut self.batch);
            let payload = payload(self, object);
            let thread = self.threads.intern_without_key(&object.thread, &mut self.batch);
            let labels = self.labels.id(&object.labels, &mut self.batch);
            let sample = Sample {
                time,
                thread,
                stack: stack.id,
                labels,
                weight: object.weight,
                count: 1,
                payload,
                site: None,
            };
            self.add_sample(sample, stack);
            self.make_room();
        }
        self.flush(false);
        self.accounting[kind as usize] = None;
    }
}
