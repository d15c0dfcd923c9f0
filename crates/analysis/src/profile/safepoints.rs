//! The longest times to safepoint, each with the samples that were taken during it.
//!
//! A wait and its samples arrive in either order, and with `jfrsync` a whole chunk apart. So the latest samples are kept
//! for the waits that are still to come.

use std::collections::VecDeque;
use std::time::Duration;

use super::durations::Durations;

const MAX_WAITS: usize = 20;
const MAX_SAMPLES_OF_WAIT: usize = 1024;
const MAX_RECENT_SAMPLES: usize = 1 << 20;

/// A sample's time in nanoseconds, and its leaf in the tree of calls.
type TimedStack = (u64, u32);

#[derive(Clone)]
pub(crate) struct SafepointWait {
    pub start: Duration,
    pub duration: Duration,
    /// The latest samples of running threads during the wait.
    pub samples: VecDeque<TimedStack>,
}

#[derive(Clone, Default)]
pub(crate) struct SafepointWaits {
    pub totals: Durations,
    /// The longest waits, longest first.
    pub longest: Vec<SafepointWait>,
    recent: VecDeque<TimedStack>,
}

fn push_bounded(samples: &mut VecDeque<TimedStack>, sample: TimedStack, limit: usize) {
    if samples.len() >= limit {
        samples.pop_front();
    }
    samples.push_back(sample);
}

impl SafepointWait {
    fn add_if_within(&mut self, sample: TimedStack) {
        if Duration::from_nanos(sample.0)
            .checked_sub(self.start)
            .is_some_and(|offset| offset <= self.duration)
        {
            push_bounded(&mut self.samples, sample, MAX_SAMPLES_OF_WAIT);
        }
    }
}

impl SafepointWaits {
    pub fn add_sample(&mut self, time: Duration, leaf: u32, memory_limit: usize) {
        let sample = (time.as_nanos() as u64, leaf);
        self.longest.iter_mut().for_each(|wait| wait.add_if_within(sample));
        push_bounded(&mut self.recent, sample, (memory_limit / 2048).min(MAX_RECENT_SAMPLES));
    }

    pub fn add_wait(&mut self, start: Duration, duration: Duration) {
        self.totals.add(duration);
        // A wait must be clearly longer than the shortest that is kept, so that few waits cost a search of the samples.
        if self.longest.get(MAX_WAITS - 1).is_some_and(|last| duration <= last.duration + last.duration / 16)
        {
            return;
        }
        let mut wait = SafepointWait { start, duration, samples: VecDeque::new() };
        self.recent.iter().for_each(|&sample| wait.add_if_within(sample));
        self.longest.insert(self.longest.partition_point(|other| other.duration >= duration), wait);
        self.longest.truncate(MAX_WAITS);
    }
}
