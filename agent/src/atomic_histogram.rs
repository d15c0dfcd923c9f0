//! A histogram of durations that the application's threads add to, and that the collector thread empties.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use jvmprof_model::{BUCKETS_PER_OCTAVE, Bucket, Histogram, OCTAVES};

pub struct AtomicHistogram {
    /// An operation's calls span few octaves, so each is allocated at its first call.
    octaves: [OnceLock<Box<[AtomicU32; BUCKETS_PER_OCTAVE]>>; OCTAVES],
    longest: AtomicU64,
}

impl Default for AtomicHistogram {
    fn default() -> Self {
        Self { octaves: [const { OnceLock::new() }; OCTAVES], longest: AtomicU64::new(0) }
    }
}

impl AtomicHistogram {
    pub fn add(&self, nanos: u64) {
        let index = usize::from(Bucket::of(nanos).0);
        let octave = self.octaves[index / BUCKETS_PER_OCTAVE].get_or_init(Box::default);
        if nanos > self.longest.load(Relaxed) {
            self.longest.fetch_max(nanos, Relaxed);
        }
        octave[index % BUCKETS_PER_OCTAVE].fetch_add(1, Relaxed);
    }

    /// Removes and returns the durations since the last call, if there are any.
    pub fn take(&self) -> Option<Histogram> {
        let mut histogram = Histogram::default();
        for (octave, counts) in self.octaves.iter().enumerate() {
            let counts = counts.get().into_iter().flat_map(|counts| counts.iter().enumerate());
            for (index, count) in counts.filter(|(_, count)| count.load(Relaxed) > 0) {
                let bucket = Bucket((octave * BUCKETS_PER_OCTAVE + index) as u16);
                histogram.add_to(bucket, count.swap(0, Relaxed).into());
            }
        }
        // A call that ends meanwhile may have its count in one histogram, and its length in another.
        let at_least = histogram.counts.last_key_value()?.0.start();
        histogram.longest = Duration::from_nanos(self.longest.swap(0, Relaxed).max(at_least));
        Some(histogram)
    }
}
