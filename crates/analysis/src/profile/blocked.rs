//! The latest snapshot of the threads that are blocked on a lock.

use std::collections::BTreeMap;
use std::time::Duration;

use jvmprof_model::{MethodId, Thread};

const MAX_THREADS: usize = 10_000;

/// Identifies a thread across renames and, for a virtual thread, across carriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum ThreadIdentity {
    Platform(u32),
    Virtual(u64),
}

impl ThreadIdentity {
    pub fn of(thread: &Thread) -> Self {
        thread.carried.as_ref().map_or(Self::Platform(thread.tid), |carried| Self::Virtual(carried.id))
    }
}

#[derive(Clone)]
pub(crate) struct BlockedWait {
    pub thread: Thread,
    pub owner: Option<Thread>,
    pub class: Option<MethodId>,
    pub leaf: u32,
    pub duration: Duration,
}

pub(crate) type BlockedWaits = BTreeMap<ThreadIdentity, BlockedWait>;

/// At the end of a run, both the scan and the lock engine may report a thread. The scan comes first and knows the owner
/// best, and the lock engine knows the class and the start of the wait.
pub(super) fn add(waits: &mut BlockedWaits, wait: BlockedWait) {
    let (identity, has_room) = (ThreadIdentity::of(&wait.thread), waits.len() < MAX_THREADS);
    match waits.get_mut(&identity) {
        Some(known) => {
            (known.class, known.duration) = (wait.class.or(known.class), wait.duration.max(known.duration))
        }
        None if has_room => _ = waits.insert(identity, wait),
        None => {}
    }
}
