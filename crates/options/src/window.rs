//! The options that restrict sampling to the time between two native functions.

/// Sampling is on from each call of `begin` until the next call of `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub begin: Option<String>,
    pub end: Option<String>,
    /// Whether sampling stays on throughout, so that the windows are only recorded.
    pub samples_outside: bool,
}

impl Window {
    /// HotSpot calls the first function to request a safepoint, and the second when all threads have reached it.
    pub const SAFEPOINT: [&str; 2] =
        ["SafepointSynchronize::begin", "RuntimeService::record_safepoint_synchronized"];

    pub fn is_set(&self) -> bool {
        self.begin.is_some() || self.end.is_some()
    }

    /// The text that follows the events in the run's first message.
    pub fn describe(&self) -> Option<String> {
        let what = match (&self.begin, &self.end) {
            _ if self.is_time_to_safepoint() => "while the JVM waits for a safepoint".into(),
            (Some(begin), Some(end)) => format!("between {begin} and {end}"),
            (Some(begin), None) => format!("from {begin} on"),
            (None, end) => format!("until {}", end.as_deref()?),
        };
        Some(if self.samples_outside {
            format!("recording the windows {what}")
        } else {
            format!("only {what}")
        })
    }

    pub fn is_time_to_safepoint(&self) -> bool {
        [self.begin.as_deref(), self.end.as_deref()] == Self::SAFEPOINT.map(Some)
    }
}
