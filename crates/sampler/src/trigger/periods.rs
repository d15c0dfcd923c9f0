//! Randomises sampling periods, so that no thread and no phase of the application is favoured.

/// A thread's source of periods, in nanoseconds.
pub(crate) struct PeriodGenerator {
    random: u64,
    /// The offset from the interval, in millionths, that the next period must have to cancel that of the last one.
    owed: Option<i64>,
}

impl PeriodGenerator {
    pub const fn new(seed: u64) -> Self {
        Self { random: seed, owed: None }
    }

    /// A random number below `limit`, from SplitMix64.
    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(bits ^ bits >> 31) * u128::from(limit)) >> 64) as u64
    }

    /// The delay before a thread's first sample. A thread that runs for a fifth of an interval is sampled with a
    /// probability of one in five.
    pub fn first(&mut self, interval: u64) -> u64 {
        1 + self.below(interval)
    }

    /// Returns a period that is 2 to 4% off `interval`, so that samples do not lock on to periodic work. Periods come
    /// in pairs with opposite offsets, so their mean is `interval`.
    pub fn next(&mut self, interval: u64) -> u64 {
        let millionths = self.owed.take().unwrap_or_else(|| {
            let size = 20_000 + self.below(20_000) as i64;
            let signed = if self.below(2) == 0 { size } else { -size };
            self.owed = Some(-signed);
            signed
        });
        interval.wrapping_add_signed(interval as i64 * millionths / 1_000_000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: u64 = 10_000_000;

    #[test]
    fn periods_avoid_the_interval_and_average_to_it() {
        for seed in 0..1000 {
            let mut periods = PeriodGenerator::new(seed);
            let pair = [periods.next(INTERVAL), periods.next(INTERVAL)];
            assert!((200_000..=400_000).contains(&pair[0].abs_diff(INTERVAL)));
            assert_eq!(pair[0] + pair[1], 2 * INTERVAL);
        }
    }

    #[test]
    fn first_periods_of_consecutive_seeds_spread_evenly() {
        let mut tenths = [0u32; 10];
        for seed in 0..10_000 {
            tenths[((PeriodGenerator::new(seed).first(INTERVAL) - 1) * 10 / INTERVAL) as usize] += 1;
        }
        // Five standard deviations of a binomial count with n = 10,000 and p = 0.1.
        assert!(tenths.iter().all(|count| count.abs_diff(1000) < 150), "{tenths:?}");
    }
}
