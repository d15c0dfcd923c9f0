//! The hottest stacks and methods, in the layout that scripts written for async-profiler read.

use std::cmp::Reverse;
use std::io::{self, Write};

use foldhash::HashMap;
use jvmprof_options::Shape;

use super::shaped::{Name, Row, Shaped, View};
use jvmprof_analysis::{Account, Amount, Profile};
use jvmprof_model::{Unit, frame_format};

pub fn write_text(
    profile: &Profile,
    mut view: View,
    traces: usize,
    flat: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    view.shape.dotted = true;
    let shape = view.shape.clone();
    let mut shaped = Shaped::new(profile, view);
    for (index, account) in profile.accounts().iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_totals(account, profile.accounts().len() > 1 || !account.metric.is_cpu_time(), out)?;
        let (rows, unit) = (shaped.rows(account), account.metric.unit.symbol());
        let total: f64 = rows.iter().map(|row| row.amount.weight as f64).sum();
        let percent = |amount: Amount| 100.0 * amount.weight as f64 / total.max(1.0);

        for row in rows.iter().take(traces) {
            let Amount { samples, weight } = row.amount;
            let plural = if samples == 1 { "" } else { "s" };
            writeln!(out, "--- {weight} {unit} ({:.2}%), {samples} sample{plural}", percent(row.amount))?;
            for (depth, name) in shaped.names(row.stack).enumerate() {
                writeln!(out, "  [{depth:2}] {}", shaped.text(name))?;
            }
            writeln!(out)?;
        }
        if flat > 0 {
            writeln!(out, "{unit:>12}  percent  samples  top\n  ----------  -------  -------  ---")?;
            for (name, amount) in leaves(&shaped, &rows).into_iter().take(flat) {
                writeln!(
                    out,
                    "{:12}  {:6.2}%  {:7}  {name}",
                    amount.weight,
                    percent(amount),
                    amount.samples
                )?;
            }
        }
    }
    write_timings(profile, &shape, out)
}

fn write_totals(account: &Account, is_named: bool, out: &mut impl Write) -> io::Result<()> {
    let (accounting, metric) = (account.accounting(), &account.metric);
    writeln!(out, "--- Execution profile ---")?;
    if is_named {
        writeln!(out, "Event               : {}", frame_format::printable(&metric.name))?;
    }
    writeln!(out, "Total samples       : {}", accounting.recorded.saturating_add(accounting.dropped))?;
    writeln!(out, "Dropped samples     : {}", accounting.dropped)?;
    writeln!(out, "Failed walks        : {}", accounting.failed_walks)?;
    let seconds = accounting.weight as f64 / 1e9;
    match metric.unit {
        _ if metric.is_cpu_time() => writeln!(out, "Sampled CPU time    : {seconds:.3} s")?,
        Unit::Nanoseconds => writeln!(out, "Sampled time        : {seconds:.3} s")?,
        unit => writeln!(out, "Sampled {:12}: {}", unit.symbol(), accounting.weight)?,
    }
    writeln!(out, "Process CPU time    : {:.3} s\n", accounting.process_cpu_time.as_secs_f64())
}

/// Heaviest first.
fn leaves<'a>(shaped: &'a Shaped, rows: &[Row]) -> Vec<(&'a str, Amount)> {
    let mut leaves = HashMap::<Name, Amount>::default();
    for row in rows {
        if let Some(leaf) = shaped.names(row.stack).next() {
            *leaves.entry(leaf).or_default() += row.amount;
        }
    }
    let mut leaves: Vec<_> = leaves.into_iter().map(|(name, amount)| (shaped.text(name), amount)).collect();
    leaves.sort_unstable_by_key(|&(name, amount)| (Reverse(amount.weight), name));
    leaves
}

fn write_timings(profile: &Profile, shape: &Shape, out: &mut impl Write) -> io::Result<()> {
    // Overloads are timed apart.
    let shape = Shape { signatures: true, ..shape.clone() };
    let mut rows: Vec<_> = profile
        .timings()
        .map(|(frame, timing)| (frame_format::frame(profile.method(frame), frame, &shape), timing))
        .collect();
    rows.sort_unstable_by(|a, b| (Reverse(a.1.total), &a.0).cmp(&(Reverse(b.1.total), &b.0)));
    if !rows.is_empty() {
        writeln!(out, "\n--- Method timing (ns) ---")?;
        writeln!(
            out,
            "{:>12}  {:>14}  {:>12}  {:>12}  {:>12}  method",
            "calls", "total", "shortest", "mean", "longest"
        )?;
    }
    rows.into_iter().try_for_each(|(name, timing)| {
        let [total, shortest, mean, longest] =
            [timing.total, timing.shortest, timing.mean(), timing.longest].map(|time| time.as_nanos());
        writeln!(out, "{:12}  {total:14}  {shortest:12}  {mean:12}  {longest:12}  {name}", timing.calls)
    })
}
