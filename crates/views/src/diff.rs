//! The comparison of two profiles as text.

use std::fmt::{self, Formatter};

use jvmprof_analysis::diff::{Change, Diff, Estimate};
use jvmprof_model::printable;

use crate::units;

const SHOWN_ROWS: usize = 15;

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

    fn table(&self, out: &mut Formatter, title: &str, estimate: fn(&Change) -> &Estimate) -> fmt::Result {
        let rows = self.0.ranked_by(estimate);
        if !rows.is_empty() {
            writeln!(out, "\n{title}")?;
        }
        for method in rows.iter().take(SHOWN_ROWS) {
            let mark = match (method.total.base, method.total.new) {
                (_, 0) => " (gone)",
                (0, _) => " (new)",
                _ => "",
            };
            writeln!(out, "{}  {}{mark}", self.cells(estimate(method)), method.method)?;
        }
        if rows.len() > SHOWN_ROWS {
            writeln!(out, "{:>10} more; --json has them all", rows.len() - SHOWN_ROWS)?;
        }
        Ok(())
    }
}

impl fmt::Display for DiffText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let diff = self.0;
        writeln!(out, "{:>10}   {:<9} {:>8} {:>10} {:>10}", "change", "noise", "of base", "base", "new")?;
        writeln!(out, "{}  all of {}", self.cells(&diff.total), printable(&diff.event))?;
        self.table(out, "By the methods themselves", |method| &method.self_weight)?;
        self.table(out, "With what they call", |method| &method.total)?;
        if diff.methods.is_empty() { writeln!(out, "\nNo method has changed beyond noise.") } else { Ok(()) }
    }
}
