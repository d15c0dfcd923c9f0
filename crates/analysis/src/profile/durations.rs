//! The totals of pauses, windows or spans.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Durations {
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
}

impl Durations {
    pub fn add(&mut self, duration: Duration) {
        *self = Self {
            count: self.count + 1,
            total: self.total.saturating_add(duration),
            longest: self.longest.max(duration),
        };
    }
}
