//! The profiles that await sending, in bounded memory, and when to try next.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Client;
use crate::client::Outcome;

/// Beyond either of these limits, the oldest profile is dropped. The newest is always kept.
const MAX_BYTES: usize = 8 << 20;
const MAX_WAITING: usize = 32;
const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A receiver's `Retry-After` is honoured up to this length.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Every profile is counted as sent, partly rejected or dropped, unless it is still waiting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub sent: u64,
    pub partly_rejected: u64,
    pub dropped: u64,
    pub dropped_samples: u64,
    pub retries: u64,
    pub waiting_bytes: usize,
}

struct Request {
    body: Vec<u8>,
    samples: u64,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Request>,
    /// The number of samples in the request that is in flight.
    sending: Option<u64>,
    counts: Counts,
    failures: u32,
    /// The end of the exponential backoff and, next, the end of the delay that the receiver asked for.
    backoff_until: Option<Instant>,
    throttled_until: Option<Instant>,
    has_ended: bool,
    warnings: Vec<String>,
}

#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    change: Condvar,
}

impl State {
    fn bytes(&self) -> usize {
        self.waiting.iter().map(|request| request.body.len()).sum()
    }

    fn count_dropped(&mut self, samples: u64) {
        self.counts.dropped += 1;
        self.counts.dropped_samples += samples;
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) && self.warnings.len() < MAX_WAITING {
            self.warnings.push(warning);
        }
    }

    fn drop_overflow(&mut self) {
        while self.waiting.len() > MAX_WAITING || self.waiting.len() > 1 && self.bytes() > MAX_BYTES {
            let samples = self.waiting.pop_front().map_or(0, |oldest| oldest.samples);
            self.count_dropped(samples);
            self.warn("the backlog is full, so the oldest profiles are dropped".into());
        }
    }

    fn record_outcome(&mut self, request: Request, outcome: Outcome) {
        let failures = std::mem::take(&mut self.failures);
        match outcome {
            Outcome::Accepted(warning) => {
                self.counts.sent += 1;
                warning.into_iter().for_each(|warning| self.warn(warning));
            }
            Outcome::PartlyAccepted(cause) => {
                self.counts.partly_rejected += 1;
                self.warn(cause);
            }
            Outcome::Refused(cause) => {
                self.count_dropped(request.samples);
                self.warn(format!("{cause}; profiles that are refused like this are dropped"));
            }
            Outcome::Retry(cause, wait) => {
                let backoff = (INITIAL_BACKOFF * (1 << failures.min(6))).min(MAX_BACKOFF);
                // The jitter keeps a fleet of JVMs that has lost its receiver from retrying all at once.
                self.backoff_until = Some(Instant::now() + backoff.mul_f64(0.5 + fastrand::f64() / 2.0));
                self.throttled_until = wait.map(|wait| Instant::now() + wait.min(MAX_RETRY_AFTER));
                (self.failures, self.counts.retries) = (failures.saturating_add(1), self.counts.retries + 1);
                self.warn(format!("{cause}; trying again"));
                self.waiting.push_front(request);
                self.drop_overflow();
            }
        }
    }
}

impl Backlog {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, body: Vec<u8>, samples: u64) {
        let mut state = self.lock();
        state.waiting.push_back(Request { body, samples });
        state.drop_overflow();
        self.change.notify_all();
    }

    /// Waits until a profile is waiting and any backoff is over. Returns false once the backlog has ended.
    pub fn await_turn(&self) -> bool {
        let mut state = self.lock();
        while !state.has_ended {
            let left = state
                .backoff_until
                .max(state.throttled_until)
                .map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
            if !state.waiting.is_empty() && left.is_zero() {
                return true;
            }
            let timeout = if left.is_zero() { MAX_RETRY_AFTER } else { left };
            state = self.change.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0;
        }
        false
    }

    pub fn send_oldest(&self, client: &Client) {
        let mut state = self.lock();
        let Some(request) = state.waiting.pop_front() else { return };
        state.sending = Some(request.samples);
        drop(state);
        let outcome = client.send(&request.body);
        let mut state = self.lock();
        if state.sending.take().is_some() {
            state.record_outcome(request, outcome);
        }
        self.change.notify_all();
    }

    /// Tries once more to send the waiting profiles, for at most `timeout`, and counts the rest as dropped.
    pub fn end(&self, timeout: Duration) {
        let (mut state, deadline) = (self.lock(), Instant::now() + timeout);
        state.backoff_until = None;
        self.change.notify_all();
        let may_still_send = |state: &mut State| {
            state.sending.is_some()
                || !state.waiting.is_empty()
                    && state.backoff_until.is_none()
                    && state.throttled_until < Some(deadline)
        };
        let (mut state, _) = self
            .change
            .wait_timeout_while(state, timeout, may_still_send)
            .unwrap_or_else(PoisonError::into_inner);
        let mut left: Vec<_> = state.waiting.drain(..).map(|request| request.samples).collect();
        left.extend(state.sending.take());
        left.into_iter().for_each(|samples| state.count_dropped(samples));
        state.has_ended = true;
        self.change.notify_all();
    }

    pub fn counts(&self) -> Counts {
        let state = self.lock();
        Counts { waiting_bytes: state.bytes(), ..state.counts }
    }

    /// Returns the warnings that have been queued since the last call.
    pub fn take_problems(&self) -> Vec<String> {
        std::mem::take(&mut self.lock().warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_profiles_push_the_oldest_out_and_each_is_counted() {
        let backlog = Backlog::default();
        (1..=5).for_each(|samples| backlog.add(vec![0; MAX_BYTES / 2], samples));
        let Counts { dropped, dropped_samples, waiting_bytes, .. } = backlog.counts();
        assert_eq!((dropped, dropped_samples, waiting_bytes), (3, 1 + 2 + 3, MAX_BYTES));
        backlog.end(Duration::ZERO);
        assert_eq!((backlog.counts().dropped_samples, backlog.await_turn()), (15, false));
    }
}
