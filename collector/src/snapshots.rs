//! Reports the tracked Java objects and native blocks that are still alive.

use std::time::Duration;

use jvmprof_model::{Accounting, Event, MethodId, NativeBlock, Payload, Sample, SampleKind, Sink, ThreadId};
use jvmprof_sampler::clock;

use crate::Collector;
use crate::live::{LiveObject, LiveObjects};

/// Describes one snapshot of the live objects.
#[derive(Clone, Copy)]
pub struct LiveSnapshot {
    /// Whether a full collection has just run.
    pub is_exact: bool,
    /// Other readers add up the live objects in a recording, so it gets only the snapshot that ends its file.
    pub ends_file: bool,
    pub is_last: bool,
}

impl Collector {
    /// Sends a snapshot of the sampled objects that are still alive, which replaces any earlier snapshot.
    pub fn report_live(&mut self, LiveSnapshot { is_exact, ends_file, is_last }: LiveSnapshot) {
        let mut live = std::mem::take(&mut self.live);
        live.purge(&mut *self.resolver);
        self.flush(false);
        self.batch.has_interim_live_objects = !ends_file;
        self.send_snapshot(SampleKind::Live, 0, &live, is_exact, |this, object| {
            let class = this.stacks.class(&object.class, &mut this.batch);
            Payload::Live { class, size: object.size, allocated: object.allocated }
        });
        self.batch.has_interim_live_objects = false;
        if is_last {
            live.release_all(&mut *self.resolver);
        }
        self.live = live;
    }

    /// Sends a snapshot of the sampled native blocks that have not been freed. Any allocation that was dropped may be
    /// one of them, so those count as dropped here too.
    pub fn report_native_leaks(&mut self, tail_start: Duration) {
        let mut blocks = std::mem::take(&mut self.native_blocks);
        blocks.purge(&mut *self.resolver);
        self.flush(false);
        self.send_snapshot(SampleKind::NativeLeak, self.dropped_native_blocks, &blocks, true, |_, object| {
            let LiveObject { address, size, allocated, .. } = *object;
            Payload::NativeLeak {
                block: NativeBlock { address, size },
                allocated,
                is_in_tail: allocated > tail_start,
            }
        });
        self.native_blocks = blocks;
    }

    fn send_snapshot(
        &mut self,
        kind: SampleKind,
        dropped: u64,
        table: &LiveObjects,
        is_exact: bool,
        payload: impl Fn(&mut Self, &LiveObject) -> Payload<MethodId, Option<ThreadId>>,
    ) {
        let time = clock::now();
        self.batch.accept(Event::Snapshot(time, kind));
        self.accounting[kind as usize] = Some(Accounting { dropped, ..Accounting::default() });
        for object in table.survivors(is_exact) {
            let stack = self.stacks.intern(&object.frames, &mut *self.resolver, &mut self.batch);
            let payload = payload(self, object);
            let thread = self.threads.intern_without_key(&object.thread, &mut self.batch);
            let labels = self.labels.id(&object.labels, &mut self.batch);
            let sample =
                Sample { time, thread, stack: stack.id, labels, weight: object.weight, count: 1, payload };
            self.add_sample(sample, stack);
            self.make_room();
        }
        self.flush(false);
        self.accounting[kind as usize] = None;
    }
}
