//! Random decisions without generator state, for callbacks that must not touch a thread-local.

/// Returns true with the probability `part / out_of`. The `seed` must differ from call to call, as a fine clock does.
pub fn bernoulli_trial(part: u64, out_of: u64, seed: u64) -> bool {
    part >= out_of || fastrand::Rng::with_seed(seed).u64(..out_of) < part
}
