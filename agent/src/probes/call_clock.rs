//! The clock by which probes time calls.
//!
//! Two readings of the monotonic clock cost more than all the rest of a probe. So probes read the processor's cycle counter,
//! if the kernel finds that steady and synchronised between processors.

use std::sync::OnceLock;
use std::time::Duration;

use jvmprof_sampler::arch::{CYCLE_COUNTER_CLOCKSOURCE, cycle_counter};
use jvmprof_sampler::clock::{self, nanos};

/// The kernel takes a clock source off this list when it finds the source unstable.
const CLOCKSOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
/// Each reading is good to about 30 ns, so this gives the counter's rate to about 10 parts in a million.
const CALIBRATION_TIME: Duration = Duration::from_millis(5);

/// The nanoseconds in 2^32 cycles, or `None` if ticks are the monotonic clock's nanoseconds. This is a static because a
/// probe passes only its id.
static SCALE: OnceLock<Option<u64>> = OnceLock::new();

/// The counter and the monotonic clock at one moment. Of several tries it takes the one that was disturbed least.
fn read_both() -> (u64, u64) {
    let once = |_| {
        let (before, time, after) = (cycle_counter(), nanos(clock::now()), cycle_counter());
        (after.wrapping_sub(before), after, time)
    };
    (0..16).map(once).min().map_or((0, 0), |(_, cycles, time)| (cycles, time))
}

fn measure_scale() -> Option<u64> {
    let sources = std::fs::read_to_string(CLOCKSOURCES).ok()?;
    sources.split_whitespace().find(|&source| source == CYCLE_COUNTER_CLOCKSOURCE)?;
    let (first_cycles, first_time) = read_both();
    std::thread::sleep(CALIBRATION_TIME);
    let (cycles, time) = read_both();
    (u128::from(time - first_time) << 32)
        .checked_div(cycles.checked_sub(first_cycles)?.into())?
        .try_into()
        .ok()
}

/// Chooses the clock, once for the process. Ticks from before this call cannot be compared with later ones.
pub fn calibrate() {
    SCALE.get_or_init(measure_scale);
}

#[inline]
pub(super) fn ticks() -> u64 {
    if let Some(Some(_)) = SCALE.get() { cycle_counter() } else { nanos(clock::now()) }
}

#[inline]
pub(super) fn to_nanos(ticks: u64) -> u64 {
    if let Some(&Some(scale)) = SCALE.get() {
        ((u128::from(ticks) * u128::from(scale)) >> 32) as u64
    } else {
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_in_ticks_agrees_with_the_monotonic_clock_to_a_thousandth() {
        calibrate();
        let (outer_start, start, inner_start) = (clock::now(), ticks(), clock::now());
        std::thread::sleep(Duration::from_millis(100));
        let (inner_end, end, outer_end) = (clock::now(), ticks(), clock::now());
        let bounds = (inner_end - inner_start).mul_f64(0.999)..(outer_end - outer_start).mul_f64(1.001);
        let measured = Duration::from_nanos(to_nanos(end - start));
        assert!(bounds.contains(&measured), "{measured:?} is not in {bounds:?}");
    }
}
