//! Statistical checks whose tolerance follows from the number of samples.
//!
//! Each check allows five standard deviations of independent sampling. Periodic sampling varies less.
//! A check with too few samples to tell right from wrong fails as well.

use std::time::Duration;

use anyhow::{Result, ensure};

const SIGMAS: f64 = 5.0;

/// Checks that `count` is the number of samples to expect from `cpu_time` at this `interval`.
pub fn due_samples(count: u64, cpu_time: Duration, interval: Duration) -> Result<()> {
    let due = cpu_time.div_duration_f64(interval);
    let tolerance = SIGMAS * due.sqrt();
    ensure!(tolerance < due, "{due:.0} samples are too few to judge");
    ensure!((count as f64 - due).abs() <= tolerance, "{count} samples, expected {due:.0} ± {tolerance:.0}");
    Ok(())
}

/// Checks that `part` of `total` samples is the `expected` share, from 0 to 1.
pub fn share(part: u64, total: u64, expected: f64) -> Result<()> {
    let (due, tolerance) = binomial(total, expected)?;
    ensure!(
        (part as f64 - due).abs() <= tolerance,
        "{part} of {total} samples, expected {due:.0} ± {tolerance:.0}"
    );
    Ok(())
}

/// Checks that `part` of `total` samples is the `expected` share, from 0 to 1, or more.
pub fn share_at_least(part: u64, total: u64, expected: f64) -> Result<()> {
    let (due, tolerance) = binomial(total, expected)?;
    ensure!(
        part as f64 >= due - tolerance,
        "{part} of {total} samples, expected at least {:.0}",
        due - tolerance
    );
    Ok(())
}

/// Checks that `part` of `total` samples is within a promised `limit`, from 0 to 1, with no slack.
pub fn share_at_most(part: u64, total: u64, limit: f64) -> Result<()> {
    const MIN_ALLOWED_SAMPLES: f64 = 10.0;
    let allowed = total as f64 * limit;
    ensure!(allowed >= MIN_ALLOWED_SAMPLES, "{total} samples are too few to judge a share of {limit}");
    let percent = 100.0 * part as f64 / total as f64;
    ensure!(part as f64 <= allowed, "{part} of {total} samples ({percent:.2}%), allowed are {allowed:.0}");
    Ok(())
}

/// Checks that a time is within `fraction` of the `truth`. It is for sums of weights, which have no sampling
/// noise.
pub fn within(measured: Duration, truth: Duration, fraction: f64) -> Result<()> {
    let tolerance = truth.mul_f64(fraction);
    ensure!(measured.abs_diff(truth) <= tolerance, "{measured:?}, expected {truth:?} ± {tolerance:?}");
    Ok(())
}

/// Like [`within`], for an amount that is not a time.
pub fn near(measured: u64, truth: u64, fraction: f64) -> Result<()> {
    let tolerance = truth as f64 * fraction;
    ensure!(measured.abs_diff(truth) as f64 <= tolerance, "{measured}, expected {truth} ± {tolerance:.0}");
    Ok(())
}

/// The expected count of a binomial distribution, and the tolerance around that count.
fn binomial(total: u64, share: f64) -> Result<(f64, f64)> {
    let due = total as f64 * share;
    let tolerance = SIGMAS * (due * (1.0 - share)).sqrt();
    ensure!(tolerance < due, "{total} samples are too few to judge a share of {share:.2}");
    Ok((due, tolerance))
}
