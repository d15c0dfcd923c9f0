//! The controller's states, and the lock that guards them.
//!
//! ```text
//! Idle --start--> Starting --> Running --stop, exit--> Stopping --> Idle
//!   |                ^                                     |          ^
//!   +--> Deferred ---+ VMInit                              +--> Abandoned
//! ```
//!
//! The lock is held only to read or change the state. The thread that enters `Starting` or `Stopping` does the work
//! without the lock, and other commands wait, until a deadline, for it to leave that state.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Result, ensure};
use jvmprof_output::lock;

use super::command::{Command, EndCallback};
use super::run::{FinishedRun, Run};

/// A run, and the launchers that are connected to it.
pub struct ActiveRun {
    pub run: Arc<Run>,
    /// The id of the command that started the run.
    pub started_by: usize,
    /// The launchers that wait for the run to end, by the ids of their commands.
    pub clients: Vec<(usize, EndCallback)>,
    /// Whether the run exists only for a live view. The run before it then stays the last one.
    pub is_transient: bool,
}

#[derive(Default)]
pub enum State {
    #[default]
    Idle,
    /// The start command needs a JVM that has finished starting.
    Deferred(Box<Command>),
    Starting,
    Running(ActiveRun),
    Stopping(Arc<Run>),
    /// The run's collector thread missed its deadline and still holds the engines, so no other run can start.
    Abandoned(Arc<Run>),
}

#[derive(Default)]
pub struct Shared {
    pub state: State,
    /// The run that `dump` and `resume` refer to while none is on.
    pub last: Option<FinishedRun>,
    pub last_command: usize,
    pub commands_in_progress: usize,
}

#[derive(Default)]
pub struct StateLock {
    shared: Mutex<Shared>,
    changed: Condvar,
}

impl StateLock {
    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        let mut shared = lock(&self.shared);
        if matches!(&shared.state, State::Abandoned(run) if run.has_released_jvm()) {
            shared.state = State::Idle;
        }
        shared
    }

    /// Changes the shared data, and wakes the waiting commands. What `change` returns is dropped outside the lock.
    pub fn update<R>(&self, change: impl FnOnce(&mut Shared) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Locks once `is_ready` holds, or else at the deadline.
    pub fn lock_when(&self, deadline: Instant, is_ready: impl Fn(&Shared) -> bool) -> MutexGuard<'_, Shared> {
        let timeout = deadline.saturating_duration_since(Instant::now());
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, |shared| !is_ready(shared));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Locks once no other command is starting or stopping a run.
    pub fn lock_settled(&self, deadline: Instant) -> Result<MutexGuard<'_, Shared>> {
        let is_settled = |shared: &Shared| !matches!(shared.state, State::Starting | State::Stopping(_));
        let shared = self.lock_when(deadline, is_settled);
        ensure!(is_settled(&shared), "another command is still starting or stopping the profiler; try again");
        Ok(shared)
    }
}

impl Shared {
    /// Moves from `Running` to `Stopping`, if `is_meant` agrees.
    pub fn begin_stop(&mut self, is_meant: impl FnOnce(&ActiveRun) -> bool) -> Option<ActiveRun> {
        match std::mem::take(&mut self.state) {
            State::Running(active) if is_meant(&active) => {
                self.state = State::Stopping(active.run.clone());
                Some(active)
            }
            other => {
                self.state = other;
                None
            }
        }
    }

    pub fn running(&self) -> Option<Arc<Run>> {
        if let State::Running(active) = &self.state { Some(active.run.clone()) } else { None }
    }
}
