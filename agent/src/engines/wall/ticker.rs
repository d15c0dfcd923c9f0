//! A thread that has a watcher look once in each interval.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::payload::SampleKind;
use jvmprof_sampler::record::{Body, SampleHeader};
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::threads::Tid;

use crate::context::RunContext;
use crate::spawn;
use crate::sync::{self, lock};

/// How long a sample waits for room in the ring.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(2);

pub(super) trait Watcher: Send + 'static {
    /// It rests for this many times the CPU time that a look has taken. The ticks in between add up.
    const REST: u32;

    /// What it sees now counts for `ticks` samples.
    fn look(&mut self, out: &mut Out, ticks: u32);

    /// Writes the samples that it has held back.
    fn flush(&mut self, _out: &mut Out) {}
}

pub(super) struct Out<'a> {
    pub observer: RemoteWalker<'a>,
    pub run: &'a RunContext,
    /// Set while the collector makes no room, so that not every sample waits in vain.
    is_stuck: bool,
}

impl Out<'_> {
    /// Tries until there has been room for what `attempt` writes, or counts `samples` as dropped.
    pub fn with_room<T>(
        &mut self,
        samples: u32,
        mut attempt: impl FnMut(&mut RemoteWalker) -> Option<T>,
    ) -> Option<T> {
        let mut start = None;
        loop {
            if let Some(outcome) = attempt(&mut self.observer) {
                self.is_stuck = false;
                return Some(outcome);
            }
            self.is_stuck |= start.get_or_insert_with(Instant::now).elapsed() > LONGEST_WAIT_FOR_ROOM;
            if self.is_stuck {
                self.run.session.count_dropped(SampleKind::Wall, samples);
                return None;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    pub fn write(&mut self, header: &SampleHeader, body: Body) {
        self.with_room(header.count, |observer| observer.write(header, body).then_some(()));
    }
}

#[derive(Default)]
struct State {
    is_asked: bool,
    is_ending: bool,
    has_ended: bool,
}

#[derive(Default)]
pub(super) struct Control {
    state: Mutex<State>,
    change: Condvar,
}

impl Control {
    pub fn ask(&self) {
        lock(&self.state).is_asked = true;
        self.change.notify_one();
    }

    pub fn end(&self) {
        lock(&self.state).is_ending = true;
        self.change.notify_one();
    }

    pub fn has_answered(&self) -> bool {
        let state = lock(&self.state);
        state.has_ended || !state.is_asked && !state.is_ending
    }

    /// Says whether it is asked for its samples, and whether it is to end.
    fn sleep(&self, time: Duration) -> (bool, bool) {
        let outcome = self
            .change
            .wait_timeout_while(lock(&self.state), time, |state| !state.is_asked && !state.is_ending);
        let (state, _) = outcome.unwrap_or_else(PoisonError::into_inner);
        (state.is_asked, state.is_ending)
    }
}

/// Each tick falls at a random place in its interval: their number is exact, and no periodic work is in step.
fn tick<W: Watcher>(watcher: &mut W, out: &mut Out, control: &Control, interval: u64) {
    let (origin, mut done, mut random) = (nanos(clock::now()), 0, fastrand::Rng::new());
    let (mut next, mut last_cost) = (origin + random.u64(..interval), Duration::ZERO);
    let own_cpu = || clock::thread_cpu(Tid::current()).unwrap_or_default();
    loop {
        let (is_asked, is_ending) =
            control.sleep(Duration::from_nanos(next.saturating_sub(nanos(clock::now()))));
        let now = nanos(clock::now());
        let ticks = ((now - origin) / interval).saturating_sub(done).max(u64::from(now >= next));
        if ticks > 0 {
            let before = own_cpu();
            watcher.look(out, ticks.min(u32::MAX.into()) as u32);
            // One dear look, as the first is, does not call for a rest.
            let cost = own_cpu() - before;
            let rest = (cost.min(std::mem::replace(&mut last_cost, cost)) * W::REST).min(LONGEST_REST);
            done += ticks;
            next = (origin + done * interval + random.u64(..interval)).max(nanos(clock::now() + rest));
        }
        if is_asked || is_ending {
            watcher.flush(out);
            lock(&control.state).is_asked = false;
        }
        if is_ending {
            return;
        }
    }
}

pub(super) fn spawn(
    name: &str,
    run: &Arc<RunContext>,
    interval: Duration,
    mut watcher: impl Watcher,
) -> Result<Arc<Control>> {
    let (control, run, memory) = (Arc::new(Control::default()), run.clone(), run.vm.guarded_memory()?);
    let own = control.clone();
    let work = move || {
        sync::catch_panic(|| {
            let mut out =
                Out { observer: RemoteWalker::claim(&run.session, memory)?, run: &run, is_stuck: false };
            tick(&mut watcher, &mut out, &own, nanos(interval));
            Some(())
        });
        lock(&own.state).has_ended = true;
        run.session.wake_collector();
    };
    spawn::spawn(name, work).context("cannot start a thread for the wall clock").map(|()| control)
}
