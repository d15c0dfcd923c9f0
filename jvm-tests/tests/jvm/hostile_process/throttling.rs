//! Samples that the kernel withholds count as dropped, and the user is told.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, skip};

use super::{says, steps};
use crate::support::privileges::have_perf_events;
use crate::support::procfs;

/// `sched:sched_stat_runtime` counts the nanoseconds that a thread runs. At this period it overflows over three million
/// times a second, so the kernel throttles it at its default limit of 100,000.
const PERIOD: u64 = 300;

#[test]
fn samples_lost_to_throttling_count_as_dropped() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    if procfs::kernel_setting("perf_event_max_sample_rate")? > 100_000 {
        skip("kernel.perf_event_max_sample_rate is above its default");
        return Ok(());
    }
    let mount_tracefs = r#"mount -t tracefs none /sys/kernel/tracing && exec "$@""#;
    let run = steps(Jdk::newest(), "limits.c", "burn=500")?
        .under(["unshare", "--mount", "sh", "-c", mount_tracefs, "sh"])
        .agent(&format!("start,event=sched:sched_stat_runtime,interval={PERIOD},file=out.collapsed"))
        .run()?;
    let due = run.cpu_time("total")?.as_nanos() as u64 / PERIOD;
    let dropped = run.collapsed("out.collapsed")?.dropped;
    // The kernel delivers at most 3% of the overflows. The rest is extrapolated from those, so only its order is known.
    ensure!(dropped >= due / 4, "{dropped} of {due} samples are counted as dropped\n{run}");
    says(&run, &["throttled", "perf_event_max_sample_rate"])
}
