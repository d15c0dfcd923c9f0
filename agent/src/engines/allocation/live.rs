//! Decides when the live objects are reported: at the end of a run or a period, and at the first `OutOfMemoryError`.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use std::time::Duration;

use jvmprof_collector::{Collector, LiveSnapshot};
use jvmprof_sampler::clock;

use crate::context::{FlushReason, RunContext};
use crate::sync::wait_until;
use crate::vm::Vm;

/// A thread that has run out of heap waits at most this long for the collector thread, before its error unwinds the stack.
const OUT_OF_MEMORY_TIMEOUT: Duration = Duration::from_secs(2);

// The phases of the snapshot at the first `OutOfMemoryError`.
const NOT_DUE: u8 = 0;
const DUE: u8 = 1;
/// The outputs have the snapshot, and no other replaces it before the run or the period ends.
const KEPT: u8 = 2;
const OVER: u8 = 3;

pub struct LiveTracker {
    vm: &'static Vm,
    /// When the last garbage collection ended, in nanoseconds on the sample clock.
    last_collection: AtomicU64,
    out_of_memory: AtomicU8,
    /// Whether the current JFR file already has its one snapshot.
    is_in_file: AtomicBool,
}

impl LiveTracker {
    pub fn new(vm: &'static Vm) -> Self {
        Self {
            vm,
            last_collection: AtomicU64::new(0),
            out_of_memory: AtomicU8::new(NOT_DUE),
            is_in_file: AtomicBool::new(false),
        }
    }

    pub fn on_gc_finish(&self) {
        self.last_collection.store(clock::now().as_nanos() as u64, Ordering::Relaxed);
    }

    /// Holds the thread until the snapshot has been taken, since its local variables may be what keeps the leak alive.
    pub fn on_heap_exhausted(&self, run: &RunContext) {
        let is_first =
            self.out_of_memory.compare_exchange(NOT_DUE, DUE, Ordering::AcqRel, Ordering::Acquire).is_ok();
        if is_first {
            self.vm.is_heap_exhausted.store(true, Ordering::Release);
        }
        let is_taken = || {
            run.session.wake_collector();
            self.out_of_memory.load(Ordering::Acquire) != DUE
        };
        if !wait_until(OUT_OF_MEMORY_TIMEOUT, Duration::from_millis(10), is_taken) {
            // Later errors must not wait again for a collector thread that is stuck.
            _ = self.out_of_memory.compare_exchange(DUE, OVER, Ordering::AcqRel, Ordering::Acquire);
        }
        if is_first {
            self.vm.is_heap_exhausted.store(false, Ordering::Release);
        }
    }

    fn last_collection(&self) -> Duration {
        Duration::from_nanos(self.last_collection.load(Ordering::Relaxed))
    }

    /// Runs a full garbage collection if the JVM still can. Returns the time before which every sampled object has met one.
    fn collect_garbage(&self, run: &RunContext) -> Duration {
        if !self.vm.java.allows_calls() {
            // Under -XX:+ExitOnOutOfMemoryError, that collection was a full one and has only just ended.
            run.warnings.push("the JVM has exited abruptly, so the live objects are those that survived its last garbage collection".into());
            return self.last_collection();
        }
        // At exit, the threads of these collectors may have been stopped, and a forced GC would wait for them for ever.
        let is_too_late = self.vm.is_exiting()
            && ["UseZGC", "UseShenandoahGC"].iter().any(|flag| self.vm.hotspot.is_on(flag));
        if !is_too_late && self.vm.with_attached(|_| self.vm.jvmti.collect_garbage().is_ok()) == Some(true) {
            return Duration::MAX;
        }
        run.warnings.push("no garbage collection could run at exit, so the live objects are those that survived an earlier collection; for an exact result, stop profiling before the JVM exits".into());
        Duration::ZERO
    }

    pub fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        if self.out_of_memory.load(Ordering::Acquire) == DUE {
            collector.drain(&run.session);
            collector
                .report_live(LiveSnapshot { collected_until: self.last_collection(), is_for_file: true });
            self.is_in_file.store(true, Ordering::Relaxed);
            self.out_of_memory.store(KEPT, Ordering::Release);
            run.warnings.push(
                "the Java heap is full, so the profile keeps the live objects of this first OutOfMemoryError"
                    .into(),
            );
        }
        let ends_period = matches!(reason, FlushReason::Rotation | FlushReason::Push);
        if self.out_of_memory.load(Ordering::Acquire) == KEPT {
            self.out_of_memory.store(if ends_period { OVER } else { KEPT }, Ordering::Release);
        } else if reason != FlushReason::Poll {
            collector.drain(&run.session);
            // A full collection in each period would harm the application.
            let collected_until = if ends_period { Duration::ZERO } else { self.collect_garbage(run) };
            let ends_file = matches!(reason, FlushReason::Rotation | FlushReason::Stop);
            collector.report_live(LiveSnapshot {
                collected_until,
                is_for_file: ends_file && !self.is_in_file.load(Ordering::Relaxed),
            });
        }
        match reason {
            FlushReason::Rotation => self.is_in_file.store(false, Ordering::Relaxed),
            FlushReason::Stop => collector.release_live(&run.session),
            _ => {}
        }
    }
}
