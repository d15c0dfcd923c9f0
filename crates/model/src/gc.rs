//! Garbage collections.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// When the pause began, on the sample clock.
    pub start: Duration,
    pub duration: Duration,
}

/// One run of the garbage collector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GcEvent {
    pub id: u64,
    /// When the collection began, on the sample clock.
    pub start: Duration,
    /// The collection's whole duration, including its concurrent phases.
    pub duration: Duration,
    pub collector: String,
    pub cause: String,
    pub pauses: Vec<Pause>,
    /// The bytes of heap in use before the collection.
    pub heap_before: Option<u64>,
    pub heap_after: Option<u64>,
}

impl GcEvent {
    pub fn pause_lengths(&self) -> impl Iterator<Item = Duration> {
        self.pauses.iter().map(|pause| pause.duration)
    }

    /// The total length of the collection's pauses.
    pub fn paused(&self) -> Duration {
        self.pause_lengths().fold(Duration::ZERO, Duration::saturating_add)
    }

    pub fn longest_pause(&self) -> Duration {
        self.pause_lengths().max().unwrap_or_default()
    }
}
