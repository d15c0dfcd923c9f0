//! A thread that owns one output, and runs jobs on it from a bounded queue.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossbeam_queue::ArrayQueue;

use crate::diagnostics::Diagnostics;
use crate::host::{catch_panic, lock};
use crate::promise::{Promise, promise};

/// With two batches a second, the queue of a quiet run covers a stall of about a minute.
const CAPACITY: usize = 128;
/// Batches leave this many places free for requests.
const RESERVED_FOR_REQUESTS: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(3600);

type Job<State> = Box<dyn FnOnce(&mut State) -> Result<()> + Send>;

enum Phase<State> {
    Open,
    /// The thread is to empty the queue, run this job and exit.
    Closing(Job<State>),
    Closed,
}

struct Shared<State> {
    jobs: ArrayQueue<Job<State>>,
    phase: Mutex<Phase<State>>,
    changed: Condvar,
}

/// Dropping the handle lets the thread exit once its queue is empty.
pub(crate) struct WriterThread<State: 'static> {
    /// What messages call the output.
    pub name: String,
    /// Settled once the thread has closed its files.
    pub exited: Promise<()>,
    shared: Arc<Shared<State>>,
}

impl<State> Shared<State> {
    /// Returns the next job, and whether it is the last.
    fn next_job(&self) -> (Job<State>, bool) {
        let mut phase = lock(&self.phase);
        loop {
            if let Some(job) = self.jobs.pop() {
                return (job, false);
            }
            match std::mem::replace(&mut *phase, Phase::Closed) {
                Phase::Closing(job) => return (job, true),
                open => *phase = open,
            }
            phase = self.changed.wait_timeout(phase, IDLE_TIMEOUT).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl<State: Send> WriterThread<State> {
    pub fn spawn(thread: &str, name: &str, mut state: State, diagnostics: &Arc<Diagnostics>) -> Result<Self> {
        let (jobs, phase) = (ArrayQueue::new(CAPACITY), Mutex::new(Phase::Open));
        let shared = Arc::new(Shared { jobs, phase, changed: Condvar::new() });
        let (completer, exited) = promise();
        let (own, own_name, errors) = (shared.clone(), name.to_owned(), diagnostics.clone());
        let work = move || {
            let mut is_last = false;
            while !is_last {
                let job: Job<State>;
                (job, is_last) = own.next_job();
                let outcome = catch_panic(|| Ok(job(&mut state)));
                errors.check(outcome.with_context(|| format!("cannot write {own_name}")).and_then(|job| job));
            }
            drop(state);
            completer.complete(());
        };
        let spawned = diagnostics.host.spawn(thread, Box::new(work));
        spawned.with_context(|| format!("cannot start a thread to write {name}"))?;
        Ok(Self { name: name.into(), exited, shared })
    }
}

impl<State> WriterThread<State> {
    pub fn has_room_for_a_batch(&self) -> bool {
        self.shared.jobs.len() < CAPACITY - RESERVED_FOR_REQUESTS
    }

    /// Queues a job, whose error goes to the run's diagnostics. Returns false if the queue is full or closed.
    pub fn post(&self, job: impl FnOnce(&mut State) -> Result<()> + Send + 'static) -> bool {
        let job: Job<State> = Box::new(job);
        let phase = lock(&self.shared.phase);
        let outcome = if matches!(*phase, Phase::Open) { self.shared.jobs.push(job) } else { Err(job) };
        drop(phase);
        self.shared.changed.notify_one();
        outcome.is_ok()
    }

    /// Queues a job whose result, or error, goes to the caller.
    pub fn ask<R: Clone + Send + 'static>(
        &self,
        job: impl FnOnce(&mut State) -> Result<R> + Send + 'static,
    ) -> Promise<R> {
        let (completer, answer) = promise();
        let is_queued = self.post(move |state| {
            completer.settle(catch_panic(|| job(state)));
            Ok(())
        });
        if is_queued {
            answer
        } else {
            Promise::settled(Err(anyhow!("{} has stalled or is closed", self.name)))
        }
    }

    /// Queues a job that brings the output up to date. If the thread is already closing, its last job does that.
    pub fn refresh(&self, job: impl FnOnce(&mut State) -> Result<()> + Send + 'static) -> Promise<()> {
        let refreshed = self.ask(job);
        let is_open = matches!(*lock(&self.shared.phase), Phase::Open);
        if is_open { refreshed } else { self.exited.clone() }
    }

    /// Sets the thread's last job, for which there is always room. Only the first call counts.
    pub fn close(&self, job: impl FnOnce(&mut State) -> Result<()> + Send + 'static) {
        let mut closing = Phase::Closing(Box::new(job));
        let mut phase = lock(&self.shared.phase);
        if matches!(*phase, Phase::Open) {
            std::mem::swap(&mut *phase, &mut closing);
        }
        drop(phase);
        self.shared.changed.notify_one();
    }
}

impl<State> Drop for WriterThread<State> {
    fn drop(&mut self) {
        self.close(|_| Ok(()));
    }
}
