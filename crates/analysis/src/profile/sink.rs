//! Routes each event of the stream to the part of the profile that keeps it.

use jvmprof_model::{Event, Payload, Sample, SampleKind, Sink};

use super::aggregate::Profile;
use super::blocked::BlockedWaits;
use super::operations::TraceContext;

impl Sink for Profile {
    fn accept(&mut self, event: Event) {
        match event {
            Event::Method(id, method) => self.stacks.add_method(id, method, self.has_room()),
            Event::Thread(id, thread) => {
                if self.detail.threads {
                    self.intern_thread(id, thread);
                }
                if self.detail.lock_owners {
                    self.ids.described_threads.insert(id, thread.clone());
                }
            }
            Event::Labels(id, labels) if self.detail.labels => {
                // Labels may take only an eighth of the memory, so that they cannot crowd out stacks.
                let has_room = self.has_room() && self.labels.footprint() < self.memory_limit / 8;
                // Links take only a part of that, so that they cannot crowd out the other labels.
                let has_room_for_links =
                    self.detail.trace_links && self.labels.footprint() < self.memory_limit / 12;
                self.ids.labels.insert(id, self.labels.index(labels, has_room, has_room_for_links));
                if self.detail.calls {
                    self.ids.contexts.insert(id, TraceContext::of(labels));
                }
            }
            Event::Labels(..) => {}
            Event::Stack(id, stack) => {
                let leaf = self.stacks.add_stack(stack, self.detail, self.has_room());
                self.ids.stacks.extend(leaf.map(|leaf| (id, leaf)));
            }
            Event::Sample(Sample { payload: Payload::NativeLeak { is_in_tail: true, .. }, .. }) => {}
            Event::Sample(sample @ Sample { payload: Payload::Blocked(wait), .. }) => {
                _ = self.log_blocked(&sample, wait)
            }
            Event::Snapshot(_, SampleKind::Lock) => self.blocked = Some(BlockedWaits::new()),
            Event::Snapshot(_, kind) => self.clear(kind),
            Event::Marker(marker) => {
                self.markers.add(marker);
                self.log_marker(marker);
            }
            Event::Histogram(_, it) => self.operations.add_histogram(&it.operation, &it.histogram),
            Event::Process(process) => self.markers.add_process(process),
            Event::Sample(sample) => {
                self.add_sample(&sample);
                self.log_sample(&sample);
                self.add_code_site(&sample);
            }
            Event::Accounting(_, kind, accounting) => {
                self.open_account(kind).into_iter().for_each(|account| account.add_accounting(accounting));
            }
            Event::Timing(_, method, timing) => {
                if let Some(method) = self.stacks.method_id(method) {
                    self.timings.set(method, timing);
                }
            }
            Event::Start(time) => _ = self.timeline.start.get_or_insert(time),
            Event::Application(hints) => self.application_hints.merge(hints),
            Event::Metric(metric) => self.open(metric),
            Event::Gc(collection) => collection.pauses.iter().for_each(|&pause| self.add_pause(pause)),
            Event::Jit(source, event) if self.detail.times => self.jit.add(source, event, self.has_room()),
            Event::Code(event) if self.detail.code => self.code.add(event),
            Event::Jit(..) | Event::Code(_) => {}
            Event::EndChunk => self.forget_stream_ids(),
        }
    }
}
