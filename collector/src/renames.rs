//! The recent renames of threads, which tell the name that a thread had at the time of a sample.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_sampler::threads::ThreadKey;

/// A rename is kept for this long, because the samples of a sleeping thread arrive late.
const RETENTION: Duration = Duration::from_secs(2);
/// With more renames than this, those from before the current round are dropped early.
const MAX_RETAINED: usize = 1 << 13;

/// A call of `Thread.setName`.
pub struct ThreadRename {
    pub thread: ThreadKey,
    pub time: Duration,
    pub old_name: Arc<str>,
    pub new_name: Arc<str>,
}

/// Each thread's renames, oldest first.
#[derive(Default)]
pub(crate) struct RenameHistory(HashMap<ThreadKey, VecDeque<ThreadRename>>);

impl RenameHistory {
    pub fn extend(&mut self, renames: Vec<ThreadRename>) {
        renames.into_iter().for_each(|rename| self.0.entry(rename.thread).or_default().push_back(rename));
    }

    /// Returns `None` if the thread has not been renamed lately.
    pub fn name_at(&self, thread: ThreadKey, time: Duration) -> Option<&Arc<str>> {
        let renames = self.0.get(&thread)?;
        let next = renames.get(renames.partition_point(|rename| rename.time <= time));
        next.map(|next| &next.old_name).or(renames.back().map(|last| &last.new_name))
    }

    /// Drops old renames after the round that began at `now`, and calls `on_last` for each thread that has none left.
    pub fn expire(&mut self, now: Duration, mut on_last: impl FnMut(ThreadKey)) {
        let is_full = self.0.values().map(VecDeque::len).sum::<usize>() > MAX_RETAINED;
        let expiry = if is_full { now } else { now.saturating_sub(RETENTION) };
        self.0.retain(|&thread, renames| {
            renames.drain(..renames.partition_point(|rename| rename.time < expiry));
            if renames.is_empty() {
                on_last(thread);
            }
            !renames.is_empty()
        });
    }
}
