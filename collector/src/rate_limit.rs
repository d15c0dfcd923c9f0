//! Limits how many samples of one kind are kept in a second.

use std::time::Duration;

/// A token bucket that holds two seconds of samples.
///
/// The collector drains one ring buffer after another, so a bucket alone would give all its tokens to the threads of the
/// first. Samples are therefore thinned out at random first, by the rate at which they arrived in the round before.
pub(crate) struct RateLimit {
    per_second: f64,
    tokens: f64,
    /// The share of the samples that passes the random thinning.
    share: f64,
    offered: f64,
    /// When the count of offered samples began.
    since: Duration,
    refilled: Duration,
    random: fastrand::Rng,
}

/// The rate of arrival is measured over at least this long.
const MEASURED_PERIOD: Duration = Duration::from_millis(200);

impl RateLimit {
    pub fn new(per_second: u32, now: Duration) -> Self {
        let (per_second, random) = (f64::from(per_second), fastrand::Rng::new());
        Self { per_second, tokens: per_second, share: 1.0, offered: 0.0, since: now, refilled: now, random }
    }

    pub fn begin_round(&mut self, now: Duration) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.refilled, now));
        self.tokens = (self.tokens + elapsed.as_secs_f64() * self.per_second).min(2.0 * self.per_second);
        let measured = (now - elapsed).saturating_sub(self.since);
        if measured >= MEASURED_PERIOD {
            self.share = (self.per_second * measured.as_secs_f64() / self.offered).min(1.0);
            (self.offered, self.since) = (0.0, now - elapsed);
        }
    }

    /// Whether an event that stands for `count` samples is kept.
    pub fn admits(&mut self, count: u32) -> bool {
        self.offered += f64::from(count);
        let is_kept = self.tokens >= 1.0 && self.random.f64() < self.share;
        self.tokens -= if is_kept { f64::from(count) } else { 0.0 };
        is_kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_holds_and_the_second_ring_gets_its_share() {
        let mut limit =
            RateLimit { random: fastrand::Rng::with_seed(1), ..RateLimit::new(400, Duration::ZERO) };
        let mut kept = [0, 0];
        for round in 1..=400 {
            limit.begin_round(round * Duration::from_millis(250));
            kept.iter_mut().for_each(|ring| *ring += (0..1000).filter(|_| limit.admits(1)).count());
        }
        assert!((39_000..=40_400).contains(&(kept[0] + kept[1])) && kept[1] > 18_000, "{kept:?}");
    }

    #[test]
    fn samples_below_the_rate_are_all_kept() {
        let mut limit = RateLimit::new(400, Duration::ZERO);
        for round in 1..=40 {
            limit.begin_round(round * Duration::from_millis(250));
            assert!((0..90).all(|_| limit.admits(1)));
        }
    }
}
