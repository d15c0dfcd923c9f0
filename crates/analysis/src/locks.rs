//! Who holds the contended locks, which threads are still blocked, and which of those are deadlocked.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use jvmprof_model::Thread;
use serde::Serialize;

use crate::application::Application;
use crate::profile::{Account, BlockedWait, Profile, ThreadIdentity};
use crate::sites::{CallSite, Sites, thread_name};
use crate::tally::Tally;

/// A stack has at most this many frames, from its leaf.
const MAX_FRAMES: usize = 64;

/// An application method in which threads held a lock that others waited for.
#[derive(Serialize)]
pub struct Holder {
    #[serde(flatten)]
    pub site: CallSite,
    /// The time that other threads waited meanwhile, in nanoseconds.
    pub amount: u64,
    /// The thread with the largest part of the amount.
    pub thread: Option<String>,
    /// The Java frames of the stack with the largest part of the amount, leaf first.
    pub stack: Vec<String>,
}

pub(crate) fn holders(sites: &Sites, account: &Account, max_rows: usize) -> Vec<Holder> {
    let mut by_method = HashMap::<_, (u64, Tally<u32>, Tally<Option<u32>>)>::default();
    for (trace, amount) in account.traces() {
        let (total, stacks, threads) = by_method.entry(sites.method_of(trace.leaf)).or_default();
        *total = total.saturating_add(amount.weight);
        stacks.add(trace.leaf, amount.weight);
        threads.add(trace.thread, amount.weight);
    }
    let row = |(amount, stacks, threads): (u64, Tally<u32>, Tally<Option<u32>>)| {
        let (_, leaf) = stacks.heaviest()?;
        let thread = threads.heaviest()?.1.map(|thread| thread_name(sites.profile.thread_at(thread)));
        Some(Holder { site: sites.describe(leaf), amount, thread, stack: sites.stack(leaf, MAX_FRAMES) })
    };
    let mut rows: Vec<_> = by_method.into_values().filter_map(row).collect();
    rows.sort_by(|a, b| (b.amount, &a.site.method).cmp(&(a.amount, &b.site.method)));
    rows.truncate(max_rows);
    rows
}

#[derive(Clone, Serialize)]
pub struct BlockedThread {
    pub thread: String,
    /// The thread has waited for at least this long.
    pub waited_ns: u64,
    /// The class of the lock. It is missing where only the wait is known, as for a monitor wait that began before the run.
    pub lock: Option<String>,
    /// The thread that holds the lock, if it has one owner.
    pub holder: Option<String>,
    #[serde(flatten)]
    pub site: CallSite,
    /// The Java frames, leaf first.
    pub stack: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct BlockedThreads {
    /// In each cycle, a thread waits for the next, and the last for the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deadlocks: Vec<Vec<BlockedThread>>,
    /// The other threads that were waiting at the end. Those whose lock has a holder come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub still_waiting: Vec<BlockedThread>,
}

/// Finds the cycles of a graph in which each node has at most one edge.
fn cycles<Node: Copy + Ord>(
    nodes: impl Iterator<Item = Node>,
    next: impl Fn(Node) -> Option<Node>,
) -> Vec<Vec<Node>> {
    let (mut visited, mut found) = (BTreeSet::new(), Vec::new());
    for start in nodes {
        let path: Vec<_> = std::iter::successors(Some(start), |&node| next(node))
            .take_while(|&node| visited.insert(node))
            .collect();
        let after_path = path.last().and_then(|&last| next(last));
        found.extend(
            path.iter().position(|&node| Some(node) == after_path).map(|first| path[first..].to_vec()),
        );
    }
    found
}

impl BlockedThreads {
    /// Returns `None` if the profile has no snapshot of the blocked threads.
    pub fn of(profile: &Profile, application: &Application) -> Option<Self> {
        let (waits, sites) = (profile.blocked.as_ref()?, Sites::new(profile, application));
        // Before JDK 24, a monitor's owner is the carrier that its virtual thread is pinned to.
        let pinned = waits.iter().filter(|(_, wait)| wait.thread.tid != 0);
        let pinned: HashMap<_, _> =
            pinned.map(|(&thread, wait)| (ThreadIdentity::Platform(wait.thread.tid), thread)).collect();
        let identity = |owner: &Thread| {
            pinned.get(&ThreadIdentity::of(owner)).copied().unwrap_or(ThreadIdentity::of(owner))
        };
        let describe = |wait: &BlockedWait| {
            // Only a virtual thread's own samples have its name.
            let name = |owner| thread_name(waits.get(&identity(owner)).map_or(owner, |wait| &wait.thread));
            BlockedThread {
                thread: thread_name(&wait.thread),
                waited_ns: wait.duration.as_nanos() as u64,
                lock: wait.class.map(|class| sites.class_name(class)),
                holder: wait.owner.as_ref().map(name),
                site: sites.describe(wait.leaf),
                stack: sites.stack(wait.leaf, MAX_FRAMES),
            }
        };
        // A thread that waits for a lock that is not reentrant may be its owner, and need not be the one to release it.
        let owner_of =
            |thread| waits.get(&thread)?.owner.as_ref().map(identity).filter(|&owner| owner != thread);
        let cycles = cycles(waits.keys().copied(), owner_of);
        let deadlocked: BTreeSet<_> = cycles.iter().flatten().collect();
        let others = waits.iter().filter(|(thread, _)| !deadlocked.contains(thread));
        let mut still_waiting: Vec<_> = others.map(|(_, wait)| describe(wait)).collect();
        still_waiting.sort_by_key(|wait| (wait.holder.is_none(), Reverse(wait.waited_ns)));
        let deadlocks =
            cycles.iter().map(|cycle| cycle.iter().map(|thread| describe(&waits[thread])).collect());
        Some(Self { deadlocks: deadlocks.collect(), still_waiting })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_found_once_and_without_the_threads_that_wait_behind_it() {
        let edges = [Some(1), Some(2), Some(3), Some(1), Some(2), Some(6), None, Some(8), Some(7)];
        assert_eq!(cycles(0..edges.len(), |node| edges[node]), [vec![1, 2, 3], vec![7, 8]]);
    }
}
