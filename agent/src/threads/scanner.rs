//! Finds the threads that no hook has reported.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use jvmprof_sampler::clock;
use jvmprof_sampler::threads::Tid;

use super::tracker::{TASK_DIRECTORY, ThreadTracker};

/// Compares the registry with the kernel's list of threads.
pub struct Scanner {
    last: Instant,
    cost: Duration,
}

impl Scanner {
    /// The interval between scans while the counts of threads agree, as one thread may have replaced another.
    const RESCAN_INTERVAL: Duration = Duration::from_secs(1);

    /// Scans now.
    pub fn scan(threads: &ThreadTracker) -> Self {
        let start = clock::thread_cpu(Tid::current());
        let names =
            fs::read_dir(TASK_DIRECTORY).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let alive: HashSet<Tid> = names.filter_map(|name| name.to_str()?.parse().ok()).map(Tid).collect();
        let known: HashSet<Tid> =
            threads.with_registry(|registry| registry.tids()).into_iter().flatten().collect();
        alive.difference(&known).for_each(|&tid| threads.add_if_unknown(tid));
        known.difference(&alive).for_each(|&tid| threads.remove_if_ended(tid));
        let cost =
            clock::thread_cpu(Tid::current()).unwrap_or_default().saturating_sub(start.unwrap_or_default());
        Self { last: Instant::now(), cost }
    }

    /// Scans if a thread seems to be missing, but spends at most 0.5% of the time on scans.
    pub fn poll(&mut self, threads: &ThreadTracker) {
        let elapsed = self.last.elapsed();
        // The directory's link count is the number of threads plus two.
        let count = || fs::metadata(TASK_DIRECTORY).ok().map(|directory| directory.nlink() as usize - 2);
        if elapsed > (self.cost * 2000).max(Self::RESCAN_INTERVAL)
            || elapsed > self.cost * 200 && count() != threads.with_registry(|registry| registry.len())
        {
            *self = Self::scan(threads);
        }
    }
}
