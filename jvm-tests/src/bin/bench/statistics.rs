//! Means and ratios of paired rounds, with their 95% confidence intervals.

use std::fmt;

/// A value, and half the width of its 95% confidence interval.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub margin: f64,
}

impl Estimate {
    /// The mean of at least two values.
    pub fn mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|each| (each - value).powi(2)).sum::<f64>() / (count - 1.0);
        Self { value, margin: student_t(values.len() - 1) * (variance / count).sqrt() }
    }

    /// The ratio of two means whose values pair up by round, with its interval by the delta method.
    pub fn ratio(numerators: &[f64], denominators: &[f64]) -> Self {
        let denominator = Self::mean(denominators).value;
        let value = Self::mean(numerators).value / denominator;
        let residuals: Vec<f64> = numerators.iter().zip(denominators).map(|(n, d)| n - value * d).collect();
        Self { value, margin: Self::mean(&residuals).margin / denominator.abs() }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = out.precision().unwrap_or(1);
        write!(out, "{:.digits$} ± {:.digits$}", self.value, self.margin)
    }
}

/// Subtracts each round's baseline from that round's value.
pub fn added(values: &[f64], baseline: &[f64]) -> Vec<f64> {
    values.iter().zip(baseline).map(|(value, base)| value - base).collect()
}

/// The 97.5th percentile of Student's t-distribution, from a table or beyond it from the Cornish-Fisher
/// series.
fn student_t(degrees_of_freedom: usize) -> f64 {
    const TABLE: [f64; 6] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447];
    let n = degrees_of_freedom as f64;
    TABLE
        .get(degrees_of_freedom - 1)
        .copied()
        .unwrap_or(1.96 + 2.372 / n + 2.823 / n.powi(2) + 2.556 / n.powi(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_has_students_interval() {
        assert_eq!(format!("{:.3}", Estimate::mean(&[1.0, 2.0, 3.0])), "2.000 ± 2.484");
        let one_to_ten: Vec<f64> = (1..=10).map(f64::from).collect();
        assert_eq!(format!("{:.2}", Estimate::mean(&one_to_ten)), "5.50 ± 2.17");
    }

    #[test]
    fn noise_that_a_round_shares_leaves_a_ratio_exact() {
        assert_eq!(format!("{:.3}", Estimate::ratio(&[1.0, 5.0, 2.0], &[2.0, 10.0, 4.0])), "0.500 ± 0.000");
    }

    #[test]
    fn noise_on_one_side_widens_a_ratio() {
        assert_eq!(format!("{:.3}", Estimate::ratio(&[1.0, 2.0, 3.0], &[4.0, 4.0, 4.0])), "0.500 ± 0.621");
    }
}
