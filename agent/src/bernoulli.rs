//! Random decisions without generator state, for callbacks that must not touch a thread-local.

use std::time::Duration;

/// Returns true with the probability `part / out_of`. The current `time`, in nanoseconds, seeds the draw.
pub fn bernoulli_trial(part: u64, out_of: u64, time: Duration) -> bool {
    part >= out_of || fastrand::Rng::with_seed(time.as_nanos() as u64).u64(..out_of) < part
}
