//! Statistics of a recording's garbage collections.

use std::time::Duration;

use jvmprof_model::GcEvent;

pub struct GcStatistics {
    /// The collections in the order in which they started.
    pub collections: Vec<GcEvent>,
    /// When the recording started, as the time since 1970.
    start: Duration,
    /// The length of every pause, shortest first.
    pauses: Vec<Duration>,
}

impl GcStatistics {
    pub fn new(start: Duration, mut collections: Vec<GcEvent>) -> Self {
        collections.sort_by_key(|collection| (collection.start, collection.id));
        let mut pauses: Vec<_> = collections.iter().flat_map(GcEvent::pause_lengths).collect();
        pauses.sort();
        Self { collections, start, pauses }
    }

    /// How long after the start of the recording a collection began.
    pub fn offset(&self, collection: &GcEvent) -> Duration {
        collection.start.saturating_sub(self.start)
    }

    pub fn pause_count(&self) -> usize {
        self.pauses.len()
    }

    pub fn total_pause(&self) -> Duration {
        self.pauses.iter().copied().fold(Duration::ZERO, Duration::saturating_add)
    }

    /// The nearest-rank percentile of the pauses, for a `share` from 0 to 1.
    pub fn percentile(&self, share: f64) -> Option<Duration> {
        let rank = (share * self.pauses.len() as f64).ceil() as usize;
        self.pauses.get(rank.checked_sub(1)?).copied()
    }

    /// The allocation rate in bytes per second, from the heap's growth between the end of each collection and the start
    /// of the next. Collections that overlap, as concurrent cycles do, are left out.
    pub fn allocation_rate(&self) -> Option<f64> {
        let (mut grown, mut elapsed) = (0.0, 0.0);
        for pair in self.collections.windows(2).filter(|pair| pair[1].id > pair[0].id) {
            let between = pair[1].start.checked_sub(pair[0].start.saturating_add(pair[0].duration));
            if let Some((between, (after, before))) = between.zip(pair[0].heap_after.zip(pair[1].heap_before))
            {
                grown += before.saturating_sub(after) as f64;
                elapsed += (between + pair[0].paused().min(pair[0].duration)).as_secs_f64();
            }
        }
        (elapsed > 0.0).then(|| grown / elapsed)
    }
}
