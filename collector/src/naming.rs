//! From a record of any engine's to the events that it makes.

use std::time::Duration;

use jvmprof_profile::idle;
use jvmprof_profile::jit::{self, Fact};
use jvmprof_profile::{
    Accounting, Collection, Event, Measure, Method, Occasion, ParkLimit, Sample, Sink, Thread, ThreadId,
    Timing, VirtualThread, Wait,
};
use jvmprof_sampler::clock;
use jvmprof_sampler::occasion::{self as raw, Owner, Source};
use jvmprof_sampler::record::{RawSample, Record, SampleHeader};

use crate::live::{LiveObjects, Object};
use crate::stacks::Named;
use crate::threads::{NAME_LIFETIME, SLEEPERS_NAME_LIFETIME};
use crate::{Collector, Vm};

pub(crate) fn measure_of(source: Source) -> Measure {
    match source {
        Source::Execution => Measure::Execution,
        Source::Wall => Measure::Wall,
        Source::Allocation => Measure::Allocation,
        Source::Lock => Measure::Lock,
        Source::Trace => Measure::Trace,
    }
}

fn accounting_of(sample: &Sample, stack: Named) -> Accounting {
    let recorded = sample.count;
    let failed_walks = if stack.failed { recorded } else { 0 };
    Accounting {
        recorded,
        failed_walks,
        weight: sample.weight.saturating_mul(recorded),
        ..Accounting::default()
    }
}

/// A report of live objects.
#[derive(Clone, Copy)]
pub struct Snapshot {
    /// Whether a full collection has just run.
    pub is_exact: bool,
    /// Only the last one of a file goes into recordings, where it could not be replaced.
    pub ends_file: bool,
    pub is_last: bool,
}

impl<V: Vm> Collector<V> {
    pub(crate) fn take(&mut self, record: Record, now: Duration) {
        match record {
            Record::Sample(sample) => _ = self.take_sample(sample, now),
            Record::Definition(definition) => {
                _ = self.stacks.java.get(definition.key, || Some(definition.into()))
            }
        }
        self.make_room();
    }

    fn take_sample(&mut self, raw: RawSample, now: Duration) -> Option<()> {
        let SampleHeader { time, weight, count, occasion, .. } = raw.header;
        // A call from the JVM may have begun during an earlier run.
        let measure = Some(measure_of(occasion.source()))
            .filter(|&measure| self.accounting[measure as usize].is_some())?;
        let is_asleep = matches!(occasion, raw::Occasion::Wall { is_running: false, .. });
        if self.stacks.symbols.travel(if is_asleep { now } else { time }) {
            self.stacks.forget_addresses();
        }
        let stack = self.stacks.name(raw.frames, &mut self.vm, &mut self.outputs);
        (measure != Measure::Lock || !stack.is_idle && !raw.class.iter().eq(idle::POOL.bytes()))
            .then_some(())?;
        let fresh = now.saturating_sub(if is_asleep { SLEEPERS_NAME_LIFETIME } else { NAME_LIFETIME });
        let thread =
            self.threads.id(raw.header.thread, raw.mounted, [fresh, now], &mut self.vm, &mut self.outputs);

        let sample = Sample {
            time,
            thread,
            stack: stack.id,
            labels: self.labels.id(&raw.labels.iter().collect::<Vec<_>>(), &mut self.outputs),
            weight,
            count: count.into(),
            occasion: self.occasion(&raw, stack, now),
        };
        self.outputs.accept(Event::Sample(sample));
        *self.accounting[measure as usize].as_mut()? += accounting_of(&sample, stack);
        Some(())
    }

    fn occasion(&mut self, sample: &RawSample, stack: Named, now: Duration) -> Occasion {
        let class: Vec<u8> = sample.class.iter().collect();
        let mut wait = |raw::Wait { duration, owner, address }| {
            let class = self.stacks.class(&class, &mut self.outputs);
            Wait { class, duration, owner: self.owner(owner, now), address }
        };
        match sample.header.occasion {
            raw::Occasion::Execution => Occasion::Execution,
            raw::Occasion::Wall { is_running, is_of_subset, span } => {
                Occasion::Wall { is_running, is_of_subset, span }
            }
            raw::Occasion::Call => Occasion::Call(stack.leaf),
            raw::Occasion::Monitor(waited) => Occasion::Monitor(wait(waited)),
            raw::Occasion::Park(waited, limit) => {
                let limit = match limit {
                    0 => ParkLimit::None,
                    1.. => ParkLimit::After(Duration::from_nanos(limit.unsigned_abs())),
                    _ => ParkLimit::At(Duration::from_millis(limit.unsigned_abs())),
                };
                Occasion::Park(wait(waited), limit)
            }
            raw::Occasion::Allocation { size, reference } => {
                let occasion =
                    Occasion::Allocation { class: self.stacks.class(&class, &mut self.outputs), size };
                if reference != 0 {
                    let SampleHeader { time: allocated, thread, weight, .. } = sample.header;
                    let (thread, frames) =
                        (self.threads.describe(thread, sample.mounted), sample.frames.into());
                    let object = Object {
                        reference,
                        allocated,
                        size,
                        weight,
                        class: class.into(),
                        thread,
                        labels: sample.labels.iter().collect(),
                        frames,
                    };
                    self.live.add(object, &mut self.vm);
                }
                occasion
            }
        }
    }

    fn owner(&mut self, owner: Owner, now: Duration) -> Option<ThreadId> {
        match (self.vm.key_of(owner), owner) {
            (Some(key), _) => {
                let times = [now.saturating_sub(NAME_LIFETIME), now];
                Some(self.threads.id(key, None, times, &mut self.vm, &mut self.outputs))
            }
            (None, Owner::JavaThread(id)) => Some(
                self.threads
                    .other(&Thread::unmounted(VirtualThread { id, name: "".into() }), &mut self.outputs),
            ),
            (None, _) => None,
        }
    }

    /// Reports the sampled objects that are still there, in place of any earlier report.
    pub fn report_live(&mut self, Snapshot { is_exact, ends_file, is_last }: Snapshot) {
        let mut live = std::mem::replace(&mut self.live, LiveObjects::new(0));
        live.purge(&mut self.vm);
        self.outputs.profiles().for_each(|profile| profile.clear(Measure::Live));
        let (time, mut accounting) = (clock::now(), Accounting::default());
        let report = |this: &mut Self, event| {
            if ends_file {
                this.outputs.accept(event)
            } else {
                this.outputs.profiles().for_each(|profile| profile.accept(event))
            }
        };
        for object in live.survivors(is_exact) {
            let stack = self.stacks.name(&object.frames, &mut self.vm, &mut self.outputs);
            let class = self.stacks.class(&object.class, &mut self.outputs);
            let occasion = Occasion::Live { class, size: object.size, allocated: object.allocated };
            let thread = self.threads.other(&object.thread, &mut self.outputs);
            let labels = self.labels.id(&object.labels, &mut self.outputs);
            let sample =
                Sample { time, thread, stack: stack.id, labels, weight: object.weight, count: 1, occasion };
            accounting += accounting_of(&sample, stack);
            report(self, Event::Sample(sample));
            self.make_room();
        }
        report(self, Event::Accounting(time, Measure::Live, accounting));
        if is_last {
            live.release_all(&mut self.vm);
        }
        self.live = live;
    }

    pub fn report_collection(&mut self, collection: &Collection) {
        self.outputs.accept(Event::Collection(collection));
    }

    pub fn report_jit(&mut self, fact: &Fact) {
        self.outputs.accept(Event::Jit(jit::Source::Agent, fact));
        self.make_room();
    }

    pub fn report_timing(&mut self, method: &Method, timing: Timing) {
        let method = self.stacks.frame_of(method, &mut self.outputs).method;
        self.outputs.accept(Event::Timing(clock::now(), method, timing));
        self.make_room();
    }
}
