//! Finds the waits for a safepoint without symbols, by polling two of the counters that the JVM keeps for `jstat`.
//!
//! HotSpot counts a safepoint when it requests it, and adds the time that it has waited once all threads have stopped. A
//! new count without new time therefore means that it is waiting now. The lengths are exact, and the starts are at most one
//! poll late.
//!
//! If both counters have moved since the last poll, they do not show whether the last request is still waiting. The gate
//! then stays closed, because it would otherwise admit the samples of the pause itself, or of the time after it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jni::JNIEnv;
use jvmprof_jvm::hotspot::PerfData;
use jvmprof_options::{Options, Window};
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::record::MarkerKind;
use jvmprof_sampler::scope::Gate;
use jvmprof_sampler::sync_sample;

use crate::context::{Engine, RunContext};
use crate::process;
use crate::spawn::spawn;
use crate::vm::Vm;

const POLL_PERIOD: Duration = Duration::from_millis(1);
const NO_SOURCE: &str = "ttsp needs either the symbols of libjvm.so or the JVM's performance counters; install the JDK's \
    debug package, or leave out -XX:-UsePerfData";

pub struct SafepointCounters {
    window: Window,
    is_stopped: Arc<AtomicBool>,
}

struct Counters {
    requests: &'static AtomicU64,
    /// On Linux, a tick of HotSpot's clock is a nanosecond.
    waited_nanos: &'static AtomicU64,
}

impl Counters {
    fn find(vm: &Vm) -> Result<Self> {
        let (data, memory) = (PerfData::of(&vm.hotspot), process::guarded_memory()?);
        // SAFETY: a counter is an aligned word, and the JVM keeps its counters mapped even while it exits.
        let counter_at = |address| unsafe { AtomicU64::from_ptr(address as *mut u64) };
        let find = |name| data.address(&memory, name).map(counter_at).context(NO_SOURCE);
        Ok(Self { requests: find("sun.rt.safepoints")?, waited_nanos: find("sun.rt.safepointSyncTime")? })
    }

    fn read(&self) -> (u64, u64) {
        (self.requests.load(Ordering::Acquire), self.waited_nanos.load(Ordering::Acquire))
    }

    fn poll(&self, gate: Option<&Gate>, is_stopped: &AtomicBool) {
        let (mut last, mut first_seen) = (self.read(), None);
        while !is_stopped.load(Ordering::Acquire) {
            std::thread::sleep(POLL_PERIOD);
            let ((requests, waited), now) = (self.read(), clock::now());
            if waited != last.1 {
                let duration = Duration::from_nanos(waited.saturating_sub(last.1));
                let start = now.saturating_sub(duration).min(first_seen.take().unwrap_or(now));
                sync_sample::mark(MarkerKind::TimeToSafepoint, start, nanos(duration), &[]);
            } else if requests != last.0 {
                first_seen = Some(now);
                gate.inspect(|gate| gate.open_while(self.waited_nanos, waited));
            }
            last = (requests, waited);
        }
    }
}

impl SafepointCounters {
    pub fn new(options: &Options) -> Result<Self> {
        ensure!(Vm::require()?.hotspot.is_on("UsePerfData"), NO_SOURCE);
        Ok(Self { window: options.window.clone(), is_stopped: Arc::default() })
    }
}

impl Engine for SafepointCounters {
    fn describe(&self) -> Option<String> {
        Some(format!("{}, which is polled for every {POLL_PERIOD:?}", self.window.describe()?))
    }

    fn on_vm_init(&self, run: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        let (counters, session) = (Counters::find(Vm::require()?)?, run.session.clone());
        let (moves_gate, is_stopped) = (!self.window.samples_outside, self.is_stopped.clone());
        spawn("jvmprof-ttsp", move || counters.poll(moves_gate.then_some(&session.gate), &is_stopped))
            .context("cannot start the thread that polls for safepoints")
    }

    fn stop(&self, _: &RunContext) {
        self.is_stopped.store(true, Ordering::Release);
    }
}
