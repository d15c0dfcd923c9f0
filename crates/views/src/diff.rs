//! The comparison of two profiles as text.

use std::fmt::{self, Formatter};

use jvmprof_analysis::diff::{Change, Diff, Estimate};
use jvmprof_model::{Unit, printable};

use crate::names::describe_application;
use crate::units;

const DEFAULT_ROWS: usize = 15;

/// Displays a comparison as tables of the methods that changed most.
pub struct DiffText<'a>(pub &'a Diff);

impl DiffText<'_> {
    fn cells(&self, estimate: &Estimate) -> String {
        let amount = |value: f64| units::amount(value, self.0.unit);
        let (sign, share) = (if estimate.change > 0.0 { "+" } else { "" }, self.0.percent_of_base(estimate));
        let change = format!("{sign}{}", amount(estimate.change));
        let [margin, base, new] = [estimate.margin, estimate.base as f64, estimate.new as f64].map(amount);
        format!("{change:>10} ± {margin:<9} {share:>+7.1}% {base:>10} {new:>10}")
    }

    /// Each row is a method, the estimate to show, and the estimate of the method's total time.
    fn table(
        &self,
        out: &mut Formatter,
        title: &str,
        rows: Vec<(&str, &Estimate, &Estimate)>,
    ) -> fmt::Result {
        let shown = self.0.top.unwrap_or(DEFAULT_ROWS);
        if !rows.is_empty() {
            writeln!(out, "\n{title}")?;
        }
        for (method, estimate, total) in rows.iter().take(shown) {
            let mark = match (total.base, total.new) {
                (_, 0) => " (gone)",
                (0, _) => " (new)",
                _ => "",
            };
            writeln!(out, "{}  {method}{mark}", self.cells(estimate))?;
        }
        if rows.len() > shown {
            writeln!(out, "{:>10} more; --top {} shows them all", rows.len() - shown, rows.len())?;
        }
        Ok(())
    }
}

impl fmt::Display for DiffText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let diff = self.0;
        writeln!(out, "{:>10}   {:<9} {:>8} {:>10} {:>10}", "change", "noise", "of base", "base", "new")?;
        writeln!(out, "{}  total of {}", self.cells(&diff.total), printable(&diff.event))?;
        if diff.methods.is_empty() && diff.by_application.is_empty() {
            return writeln!(out, "\nNo method has changed beyond noise.");
        }
        let own = diff.by_application.iter().map(|row| (&*row.method, &row.charged, &row.total));
        self.table(out, "Application methods, with their JDK and library calls", own.collect())?;
        let ranked_by = |estimate: fn(&Change) -> &Estimate| {
            diff.ranked_by(estimate)
                .into_iter()
                .map(|row| (&*row.method, estimate(row), &row.total))
                .collect()
        };
        let quantity = match diff.unit {
            Unit::Nanoseconds => "time",
            Unit::Bytes => "bytes",
            Unit::Events | Unit::Calls | Unit::Counts => "count",
        };
        self.table(out, &format!("All methods by self {quantity}"), ranked_by(|row| &row.self_weight))?;
        self.table(out, &format!("All methods by total {quantity}"), ranked_by(|row| &row.total))?;
        writeln!(out, "\n{}", describe_application(&diff.application))
    }
}
