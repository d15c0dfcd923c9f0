//! Gives threads the perf_event counters that a privileged launcher opens for them.
//!
//! No thread of the application waits for the launcher. For CPU time, a thread starts on a CPU timer, which takes its first
//! sample at a random point, and a thread of ours then replaces the timer. Idle threads thus never cost a counter.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_sampler::Errno;
use jvmprof_sampler::clock;
use jvmprof_sampler::threads::{ThreadKey, ThreadSlot, Tid};
use jvmprof_sampler::trigger::{ArmError, Denial, SamplingPlan};

use crate::context::{Engine, RunContext};
use crate::spawn::spawn;

const POLL_PERIOD: Duration = Duration::from_millis(10);

pub struct CounterTransfer {
    source: Arc<CounterSource>,
    plan: SamplingPlan,
    is_stopped: Arc<AtomicBool>,
}

struct Transferrer {
    run: Arc<RunContext>,
    source: Arc<CounterSource>,
    plan: SamplingPlan,
    version: u64,
    /// The threads, and whether each has had its turn. A thread's serial changes along with its Java name, so it is no key.
    threads: BTreeMap<Tid, (&'static ThreadSlot, bool)>,
}

impl Transferrer {
    fn refresh(&mut self) {
        let Some(current) = self.run.threads.changed_since(&mut self.version) else { return };
        let keep = |(key, slot): (ThreadKey, &'static ThreadSlot)| {
            let has_counter = slot.try_with(|trigger| trigger.is_transferred());
            let earlier = self.threads.get(&key.tid).is_some_and(|&(_, is_done)| is_done);
            (key.tid, (slot, has_counter.unwrap_or(earlier)))
        };
        self.threads = current.into_iter().map(keep).collect();
    }

    /// Serves the threads that need a counter. In the first pass, those include all that have been busy before the run.
    fn pass(&mut self, is_first: bool) -> Result<()> {
        self.refresh();
        for (&tid, (slot, is_done)) in self.threads.iter_mut().filter(|(_, (_, is_done))| !is_done) {
            let was_busy = is_first && clock::thread_cpu(tid).is_some_and(|time| time >= self.plan.interval);
            let of_timer =
                || slot.try_with(|it| it.period_in_time().filter(|_| was_busy || it.has_fired())).flatten();
            let Some(period) = self.plan.event_sampling.map(|events| events.period).or_else(of_timer) else {
                continue;
            };
            *is_done = true;
            match self.source.open(tid.0, period)? {
                Ok(counter) => self.run.threads.adopt_counter(tid, self.plan, &counter, period),
                Err(libc::ESRCH) => {}
                Err(errno) => self
                    .run
                    .session
                    .record_error(Err(ArmError::without_counter(self.plan, Denial::Kernel(Errno(errno))))),
            }
        }
        Ok(())
    }
}

impl CounterTransfer {
    pub fn new(source: CounterSource, plan: SamplingPlan) -> Self {
        Self { source: Arc::new(source), plan, is_stopped: Arc::default() }
    }
}

impl Engine for CounterTransfer {
    fn start(&self, run: &Arc<RunContext>) -> Result<()> {
        let (source, is_stopped) = (self.source.clone(), self.is_stopped.clone());
        let mut transferrer =
            Transferrer { run: run.clone(), source, plan: self.plan, version: 0, threads: BTreeMap::new() };
        transferrer.pass(true).context("the launcher does not open counters")?;
        let serve = move || {
            while !is_stopped.load(Ordering::Acquire) {
                if let Err(error) = transferrer.pass(false) {
                    let result = if transferrer.plan.event_sampling.is_some() {
                        "are not sampled"
                    } else {
                        "have no kernel stacks"
                    };
                    return transferrer.run.warnings.push(format!(
                        "jvmprof's fdtransfer process does not answer ({error}), so new threads {result}"
                    ));
                }
                std::thread::sleep(POLL_PERIOD);
            }
        };
        spawn("jvmprof-transfer", serve).context("cannot start the thread that receives counters")
    }

    fn stop(&self, _: &RunContext) {
        self.is_stopped.store(true, Ordering::Release);
    }
}
