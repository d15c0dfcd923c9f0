//! The hottest stacks and methods, in the layout that scripts written for async-profiler read.

use std::io::{self, Write};

use jvmprof_analysis::flat::{FlatProfile, timed_methods};
use jvmprof_analysis::named_stacks::NamedStacks;
use jvmprof_analysis::{Account, Amount, Profile, View};
use jvmprof_model::{Unit, frame_format};
use jvmprof_options::ViewOptions;

pub fn write_text(
    profile: &Profile,
    mut view: View,
    traces: usize,
    flat: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    view.options.dotted = true;
    let (view_options, accounts) = (view.options.clone(), view.accounts_for_scripts(profile));
    let mut named = NamedStacks::new(profile, view);
    for (index, account) in accounts.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_totals(account, accounts.len() > 1 || !account.metric.is_cpu_time(), out)?;
        let (flat_profile, unit) = (FlatProfile::of(&mut named, account), account.metric.unit.symbol());
        let percent = |amount| flat_profile.percent(amount);

        for row in flat_profile.stacks.iter().take(traces) {
            let Amount { samples, weight } = row.amount;
            let plural = if samples == 1 { "" } else { "s" };
            writeln!(out, "--- {weight} {unit} ({:.2}%), {samples} sample{plural}", percent(row.amount))?;
            for (depth, name) in named.names(row.stack).enumerate() {
                writeln!(out, "  [{depth:2}] {}", named.text(name))?;
            }
            writeln!(out)?;
        }
        if flat > 0 {
            writeln!(out, "{unit:>12}  percent  samples  top\n  ----------  -------  -------  ---")?;
            for (name, amount) in flat_profile.leaves(&named).into_iter().take(flat) {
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
    write_timings(profile, &view_options, out)
}

fn write_totals(account: &Account, is_named: bool, out: &mut impl Write) -> io::Result<()> {
    let (accounting, metric) = (account.accounting(), &account.metric);
    writeln!(out, "--- Execution profile ---")?;
    if is_named {
        writeln!(out, "Event               : {}", frame_format::printable(&metric.name))?;
    }
    writeln!(out, "Total samples       : {}", accounting.taken())?;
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

fn write_timings(profile: &Profile, view_options: &ViewOptions, out: &mut impl Write) -> io::Result<()> {
    // Signatures are always shown, because overloads are timed separately.
    let rows = timed_methods(profile, &ViewOptions { signatures: true, ..view_options.clone() });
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
