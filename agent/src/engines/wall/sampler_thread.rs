//! The agent thread that runs a [`PeriodicSampler`] once in each interval.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::payload::SampleKind;
use jvmprof_sampler::record::{SampleBody, SampleHeader};
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::threads::Tid;

use crate::context::RunContext;
use crate::process;
use crate::spawn;
use crate::sync::{self, lock};

/// How long a sample waits for room in the ring.
const RING_FULL_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub(super) trait PeriodicSampler: Send + 'static {
    /// After a pass, the thread pauses for this multiple of the CPU time that the pass took. The next pass counts for
    /// the ticks that were skipped.
    const BACKOFF_FACTOR: u32;

    /// Samples the threads once. Each stack counts for `ticks` samples.
    fn sample(&mut self, writer: &mut SampleWriter, ticks: u32);

    /// Writes the samples that have been batched.
    fn flush(&mut self, _writer: &mut SampleWriter) {}
}

pub(super) struct SampleWriter<'a> {
    pub walker: RemoteWalker<'a>,
    pub run: &'a RunContext,
    /// Whether the last wait for room timed out. Further samples are then dropped at once, until the ring has room
    /// again.
    is_ring_stalled: bool,
}

impl SampleWriter<'_> {
    /// Repeats `attempt` until the ring has room for what it writes. After the timeout, `samples` count as dropped.
    pub fn with_room<T>(
        &mut self,
        samples: u32,
        mut attempt: impl FnMut(&mut RemoteWalker) -> Option<T>,
    ) -> Option<T> {
        let mut start = None;
        loop {
            if let Some(outcome) = attempt(&mut self.walker) {
                self.is_ring_stalled = false;
                return Some(outcome);
            }
            self.is_ring_stalled |= start.get_or_insert_with(Instant::now).elapsed() > RING_FULL_TIMEOUT;
            if self.is_ring_stalled {
                self.run.session.count_dropped(SampleKind::Wall, samples);
                return None;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    pub fn write(&mut self, header: &SampleHeader, body: SampleBody) {
        self.with_room(header.count, |walker| walker.write(header, body).then_some(()));
    }
}

#[derive(Default)]
struct Requests {
    is_flush_requested: bool,
    is_stop_requested: bool,
    has_exited: bool,
}

#[derive(Default)]
pub(super) struct SamplerHandle {
    state: Mutex<Requests>,
    change: Condvar,
}

impl SamplerHandle {
    pub fn request_flush(&self) {
        lock(&self.state).is_flush_requested = true;
        self.change.notify_one();
    }

    pub fn request_stop(&self) {
        lock(&self.state).is_stop_requested = true;
        self.change.notify_one();
    }

    pub fn is_flushed(&self) -> bool {
        let state = lock(&self.state);
        state.has_exited || !state.is_flush_requested && !state.is_stop_requested
    }

    /// Sleeps for `time` or until a request comes. Returns whether a flush is requested, and whether a stop is.
    fn sleep(&self, time: Duration) -> (bool, bool) {
        let outcome = self.change.wait_timeout_while(lock(&self.state), time, |state| {
            !state.is_flush_requested && !state.is_stop_requested
        });
        let (state, _) = outcome.unwrap_or_else(PoisonError::into_inner);
        (state.is_flush_requested, state.is_stop_requested)
    }
}

/// Each tick falls at a random time within its interval. So the number of ticks is exact, and they cannot align with
/// periodic work.
fn run_ticks<S: PeriodicSampler>(
    sampler: &mut S,
    writer: &mut SampleWriter,
    handle: &SamplerHandle,
    interval: u64,
) {
    let (origin, mut done, mut random) = (nanos(clock::now()), 0, fastrand::Rng::new());
    let (mut next, mut last_cost) = (origin + random.u64(..interval), Duration::ZERO);
    let own_cpu = || clock::thread_cpu(Tid::current()).unwrap_or_default();
    loop {
        let (is_flush_requested, is_stop_requested) =
            handle.sleep(Duration::from_nanos(next.saturating_sub(nanos(clock::now()))));
        let now = nanos(clock::now());
        let ticks = ((now - origin) / interval).saturating_sub(done).max(u64::from(now >= next));
        if ticks > 0 {
            let before = own_cpu();
            if writer.run.session.gate.is_open() {
                sampler.sample(writer, ticks.min(u32::MAX.into()) as u32);
            }
            // The cheaper of the last two passes sets the backoff, so that one slow pass, such as the first, causes
            // none.
            let cost = own_cpu() - before;
            let backoff =
                (cost.min(std::mem::replace(&mut last_cost, cost)) * S::BACKOFF_FACTOR).min(MAX_BACKOFF);
            done += ticks;
            next = (origin + done * interval + random.u64(..interval)).max(nanos(clock::now() + backoff));
        }
        if is_flush_requested || is_stop_requested {
            sampler.flush(writer);
            lock(&handle.state).is_flush_requested = false;
        }
        if is_stop_requested {
            return;
        }
    }
}

pub(super) fn spawn(
    name: &str,
    run: &Arc<RunContext>,
    interval: Duration,
    mut sampler: impl PeriodicSampler,
) -> Result<Arc<SamplerHandle>> {
    let (handle, run, memory) = (Arc::new(SamplerHandle::default()), run.clone(), process::guarded_memory()?);
    let own = handle.clone();
    let work = move || {
        sync::catch_panic(|| {
            let mut writer = SampleWriter {
                walker: RemoteWalker::claim(&run.session, memory)?,
                run: &run,
                is_ring_stalled: false,
            };
            run_ticks(&mut sampler, &mut writer, &own, nanos(interval));
            Some(())
        });
        lock(&own.state).has_exited = true;
        run.session.wake_collector();
    };
    spawn::spawn(name, work).context("cannot start the wall-clock sampling thread").map(|()| handle)
}
