//! Checks the options against each other, once all have been parsed.
//!
//! An option that cannot apply is dropped with a warning wherever async-profiler accepts the combination.

use crate::values::SIGPROF;
use crate::{ConditionalDumps, DumpCondition, Error, Event, Feature, Options, StackMode};

impl Options {
    pub(crate) fn check_combinations(&mut self) -> Result<(), Error> {
        let execution = self.events.execution.clone();
        let has_counters = matches!(execution, Some(Event::Cpu | Event::Perf(_)));
        let refusals = [
            (
                execution == Some(Event::ProcessTimer) && self.signal != SIGPROF,
                "event=itimer always uses SIGPROF; leave out signal=, or use event=ctimer",
            ),
            (
                (self.records_cpu || self.target_cpu.is_some()) && !has_counters,
                "record-cpu and target-cpu need event=cpu or a perf event",
            ),
            (
                self.fdtransfer && self.signal >= 32,
                "fdtransfer does not work with a real-time signal; use a signal below 32",
            ),
            (
                self.code && (execution.is_none() || matches!(execution, Some(Event::Calls(_)))),
                "code needs CPU samples or a perf event; add event=cpu",
            ),
            (
                self.code
                    && (self.stack_mode == Some(StackMode::FramePointer)
                        || self.features.contains(&Feature::AsyncGetCallTrace)),
                "code needs jvmprof's own stack walker; leave out cstack=fp and features=agct",
            ),
            (
                self.view.leaks && !self.events.tracks_frees,
                "leak needs to see which blocks are freed; leave out nofree",
            ),
            (
                self.dumps.is_set() && self.rotation.is_some(),
                "dumpon does not work with loop, whose files keep the past already; leave out one of them",
            ),
            (
                self.dumps.is_set() && !self.retention.is_set(),
                "dumpon writes the rolling buffer, so it needs one; add maxage=TIME, such as maxage=5m",
            ),
            (
                self.dumps.conditions.iter().any(|condition| matches!(condition, DumpCondition::Call(_)))
                    && self.events.traces.is_empty(),
                "dumpon=call watches traced methods; add trace=Class.method",
            ),
        ];
        if let Some(&(_, problem)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(Error::Conflict(problem));
        }

        let mut drop_unless = |applies: bool, option: &mut bool, warning: &str| {
            if !applies && std::mem::take(option) {
                self.warnings.push(warning.into());
            }
        };
        drop_unless(
            has_counters,
            &mut self.user_only,
            "alluser has no effect, because only event=cpu and perf events can leave out kernel time",
        );
        drop_unless(
            has_counters && !self.user_only,
            &mut self.fdtransfer,
            "fdtransfer has no effect, because only event=cpu and perf events without alluser have kernel stacks",
        );
        drop_unless(
            self.window.is_set(),
            &mut self.window.samples_outside,
            "nostop has no effect without ttsp, begin or end",
        );
        if !self.dumps.is_set() && self.dumps != ConditionalDumps::default() {
            self.warnings.push("dumpfile, dumpcooldown and dumpmax have no effect without dumpon".into());
        }
        if self.events.wall.is_none() && self.events.filter.take().is_some() {
            self.warnings.push("filter has no effect, because it applies only to wall-clock sampling".into());
        }

        let needs_own_walker = [Feature::Receivers, Feature::CrossCheck, Feature::Interleaved];
        if self.features.contains(&Feature::AsyncGetCallTrace)
            && self.stack_mode != Some(StackMode::FramePointer)
        {
            self.stack_mode = Some(StackMode::AsyncGetCallTrace);
        }
        if matches!(self.stack_mode, Some(StackMode::FramePointer | StackMode::AsyncGetCallTrace))
            && self.features.extract_if(.., |feature| needs_own_walker.contains(feature)).count() > 0
        {
            self.warnings.push(
                "the features vtable, crosscheck and mixed have no effect with cstack=fp or features=agct"
                    .into(),
            );
        }
        Ok(())
    }

    /// Notes that an option of async-profiler's was given which does nothing here.
    pub(crate) fn ignore(&mut self, option: &str) {
        self.warnings.push(format!("jvmprof ignores async-profiler's option {option}"));
    }
}
