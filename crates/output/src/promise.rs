//! A result that another thread will deliver, and that can only be waited for until a deadline.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Why a promise has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The deadline has passed. The value may still come.
    TimedOut,
    Failed(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::TimedOut => "it did not finish in time",
            Self::Failed(cause) => cause,
        })
    }
}

impl std::error::Error for Failure {}

type Shared<T> = (Mutex<Option<Result<T, Failure>>>, Condvar);

/// Any number of threads may wait for the value. Each gets a clone.
pub struct Promise<T>(Arc<Shared<T>>);

/// Dropping a completer without using it fails its promise.
pub struct Completer<T>(Option<Arc<Shared<T>>>);

pub fn promise<T>() -> (Completer<T>, Promise<T>) {
    let shared = Arc::new((Mutex::new(None), Condvar::new()));
    (Completer(Some(shared.clone())), Promise(shared))
}

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone> Promise<T> {
    pub fn wait(&self, deadline: Instant) -> Result<T, Failure> {
        self.outcome_at(deadline).clone().unwrap_or(Err(Failure::TimedOut))
    }
}

impl<T> Promise<T> {
    pub fn settled(outcome: anyhow::Result<T>) -> Self {
        let (completer, promise) = promise();
        completer.settle(outcome);
        promise
    }

    /// As [`Self::wait`], for a promise that has one waiter. The value is moved out.
    pub fn take(&self, deadline: Instant) -> Result<T, Failure> {
        self.outcome_at(deadline).take().unwrap_or(Err(Failure::TimedOut))
    }

    fn outcome_at(&self, deadline: Instant) -> MutexGuard<'_, Option<Result<T, Failure>>> {
        let (outcome, changed) = &*self.0;
        let outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
        let timeout = deadline.saturating_duration_since(Instant::now());
        let waited = changed.wait_timeout_while(outcome, timeout, |outcome| outcome.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn is_settled(&self) -> bool {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }
}

impl<T> Completer<T> {
    pub fn complete(self, value: T) {
        self.settle(Ok(value));
    }

    pub fn settle(mut self, outcome: anyhow::Result<T>) {
        self.set(outcome.map_err(|error| Failure::Failed(format!("{error:#}"))));
    }

    fn set(&mut self, outcome: Result<T, Failure>) {
        if let Some(shared) = self.0.take() {
            *shared.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
            shared.1.notify_all();
        }
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.set(Err(Failure::Failed(
                "profiling stopped meanwhile, or an internal error occurred".into(),
            )));
        }
    }
}
