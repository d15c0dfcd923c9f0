//! Converts the times of JFR events to those of the stream.

use std::time::Duration;

/// Converts nanoseconds, which a damaged file can make negative, to a `Duration`.
pub(super) fn to_duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}
