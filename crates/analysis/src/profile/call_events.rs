//! Passes the events that explain slow calls and blocked threads from a profile on to its logs.

use std::time::Duration;

use jvmprof_model::{
    Call, CallKind, Frame, Marker, MarkerKind, MethodId, Payload, Sample, SampleKind, ThreadId, Wait,
    operation_of_method, operation_of_tag,
};

use super::aggregate::Profile;
use super::blocked::{self, BlockedWait};
use super::operations::{Observation, Observed, range_of};

/// A call that is recorded whatever its duration.
fn whole_call(operation: &str, kind: CallKind, duration: Duration) -> Call {
    let (trace_id, span_id) = Default::default();
    Call { operation: operation.into(), kind, duration, threshold: Duration::ZERO, trace_id, span_id }
}

impl Profile {
    pub(super) fn log_marker(&mut self, Marker { time, thread, kind }: &Marker) {
        let thread = self.ids.threads.get(thread).copied();
        match (kind, thread) {
            (MarkerKind::Call(call), _) => self.operations.add_call(*time, call, thread),
            (MarkerKind::Span { duration, tag }, _) => {
                let call = whole_call(operation_of_tag(tag.as_deref()), CallKind::Span, *duration);
                self.operations.add_call(*time, &call, thread);
            }
            (MarkerKind::Stall(stall), Some(thread)) if self.operations.keeps_calls() => {
                self.operations.add_stall(*time, *stall, thread)
            }
            _ => {}
        }
    }

    pub(super) fn log_sample(&mut self, sample: &Sample) -> Option<()> {
        if let Payload::Call(method) = sample.payload {
            let method = self.method(Frame::of(self.stacks.method_id(method)?));
            let name = operation_of_method(&method.owner, &method.name);
            let call = whole_call(&name, CallKind::Method, Duration::from_nanos(sample.weight));
            self.operations.add_call(sample.time, &call, self.ids.threads.get(&sample.thread).copied());
        }
        self.operations.keeps_calls().then_some(())?;
        let is_cpu_time = self.open_account(sample.payload.kind())?.metric.is_cpu_time();
        let (leaf, thread) = (*self.ids.stacks.get(&sample.stack)?, *self.ids.threads.get(&sample.thread)?);
        let wait = |is_monitor, wait: Wait<_, Option<ThreadId>>| {
            let owner = wait.owner.and_then(|owner| self.ids.threads.get(&owner).copied());
            (Observed::Wait { is_monitor, owner }, wait.duration)
        };
        let (observed, span) = match sample.payload {
            Payload::Plain(SampleKind::Execution) if is_cpu_time => (Observed::CpuSample, Duration::ZERO),
            Payload::Plain(SampleKind::LockHolder) => (Observed::HoldingLock, Duration::ZERO),
            Payload::Wall { is_running: true, span, .. } => (Observed::WallRunning, span),
            Payload::Wall { span, .. } => (Observed::WallAsleep, span),
            Payload::Monitor(waited) => wait(true, waited),
            Payload::Park(waited, _) => wait(false, waited),
            _ => return None,
        };
        let mut time = range_of(sample.time, span);
        // A thread that handles its signal late takes all the samples that have fallen due since the last.
        if observed != Observed::WallAsleep && span.is_zero() && self.thread_at(thread).tid != 0 {
            time.start =
                time.start.saturating_sub(sample.weight.saturating_mul(sample.count.saturating_sub(1)));
        }
        let context =
            sample.labels.and_then(|labels| self.ids.contexts.get(&labels).copied()).unwrap_or_default();
        let (weight, count) = (sample.weight, sample.count.try_into().ok()?);
        self.operations.add_observation(Observation { observed, time, weight, count, leaf, thread, context });
        Some(())
    }

    pub(super) fn log_blocked(
        &mut self,
        sample: &Sample,
        wait: Wait<MethodId, Option<ThreadId>>,
    ) -> Option<()> {
        let class =
            self.stacks.method_id(wait.class).filter(|&class| !self.method(Frame::of(class)).name.is_empty());
        let wait = BlockedWait {
            thread: self.ids.described_threads.get(&sample.thread)?.clone(),
            owner: wait.owner.and_then(|owner| self.ids.described_threads.get(&owner).cloned()),
            class,
            leaf: *self.ids.stacks.get(&sample.stack)?,
            duration: wait.duration,
        };
        blocked::add(self.blocked.get_or_insert_default(), wait);
        Some(())
    }
}
