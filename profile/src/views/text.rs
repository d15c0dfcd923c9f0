//! The hottest stacks and methods, in the layout that scripts written for async-profiler read.

use std::io::{self, Write};
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_options::Shape;

use super::shaped::{Name, Shaped};
use crate::{Amount, Profile};

pub fn write_text(
    profile: &Profile,
    shape: &Shape,
    traces: usize,
    flat: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let accounting = profile.accounting();
    writeln!(out, "--- Execution profile ---")?;
    writeln!(out, "Total samples       : {}", accounting.recorded + accounting.dropped)?;
    writeln!(out, "Dropped samples     : {}", accounting.dropped)?;
    writeln!(out, "Failed walks        : {}", accounting.failed_walks)?;
    writeln!(out, "Sampled CPU time    : {:.3} s", accounting.sampled_time.as_secs_f64())?;
    writeln!(out, "Process CPU time    : {:.3} s\n", accounting.process_cpu_time.as_secs_f64())?;

    let shape = Shape { dotted: true, ..shape.clone() };
    let mut shaped = Shaped::new(profile, &shape);
    let rows = shaped.rows();
    let total: Duration = rows.iter().map(|row| row.amount.weight).sum();
    let percent = |amount: Amount| 100.0 * amount.weight.div_duration_f64(total);

    for row in rows.iter().take(traces) {
        let Amount { samples, weight } = row.amount;
        let plural = if samples == 1 { "" } else { "s" };
        writeln!(
            out,
            "--- {} ns ({:.2}%), {samples} sample{plural}",
            weight.as_nanos(),
            percent(row.amount)
        )?;
        for (depth, name) in shaped.names(row).into_iter().enumerate() {
            writeln!(out, "  [{depth:2}] {}", shaped.text(name))?;
        }
        writeln!(out)?;
    }

    if flat > 0 {
        let mut leaves = HashMap::<Name, Amount>::default();
        for row in &rows {
            if let Some(&leaf) = shaped.names(row).first() {
                *leaves.entry(leaf).or_default() += row.amount;
            }
        }
        let mut leaves: Vec<_> =
            leaves.into_iter().map(|(name, amount)| (shaped.text(name), amount)).collect();
        leaves.sort_unstable_by_key(|&(name, amount)| (std::cmp::Reverse(amount.weight), name));
        writeln!(out, "          ns  percent  samples  top\n  ----------  -------  -------  ---")?;
        for (name, amount) in leaves.into_iter().take(flat) {
            writeln!(
                out,
                "{:12}  {:6.2}%  {:7}  {name}",
                amount.weight.as_nanos(),
                percent(amount),
                amount.samples
            )?;
        }
    }
    Ok(())
}
