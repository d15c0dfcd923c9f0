//! `doctor` finds what is really the case, and gives a fix for each failure.

use std::fs::DirEntry;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, paths};
use serde_json::Value;

use crate::support::privileges::{have_perf_events, have_user_only_perf_events, without_perf_events};
use crate::support::{Container, OWNER, Target, as_user, says, service};

/// Checks a finding. `fix` is a part of its fix, or `None` if it must be good.
fn finds(run: &Finished, name: &str, fix: Option<&str>) -> Result<()> {
    let checks: Vec<Value> = serde_json::from_str(&run.stdout)?;
    ensure!(checks.iter().all(|check| check["ok"] == check["fix"].is_null()), "a failure has no fix\n{run}");
    let check =
        checks.iter().find(|check| check["name"] == name).with_context(|| format!("no {name}\n{run}"))?;
    let is_right = fix.map_or(check["ok"] == true, |fix| check["fix"].to_string().contains(fix));
    ensure!(is_right, "{name} should have {fix:?}\n{run}");
    Ok(())
}

#[test]
fn root_has_everything_that_the_machine_has() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let run = jvmprof("doctor --json").run()?;
    for name in ["perf_events", "kernel stacks", "seccomp", "locked memory"] {
        finds(&run, name, None)?;
    }
    let hides_symbols = crate::support::procfs::kernel_setting("kptr_restrict")? == 2;
    finds(&run, "kernel symbols", hides_symbols.then_some("kptr_restrict=0"))?;
    let devices = std::fs::read_dir("/sys/bus/event_source/devices")?;
    // Arm's driver spells the event with an underscore.
    let has_cycles = |device: DirEntry| {
        ["cpu-cycles", "cpu_cycles"].iter().any(|name| device.path().join("events").join(name).exists())
    };
    let has_counters = devices.flatten().any(has_cycles);
    finds(&run, "hardware counters", (!has_counters).then_some("PMU"))?;

    let table = jvmprof("doctor").run()?;
    let row = table.stdout.lines().find(|row| row.contains("hardware counters")).unwrap_or_default();
    ensure!(row.starts_with(if has_counters { "ok" } else { "optional" }), "{table}");
    Ok(())
}

#[test]
fn a_user_is_told_which_settings_are_missing() -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    // Locked memory is counted for each user, and no other test has this one.
    let limited = |line| jvmprof(line).under(["prlimit", "--memlock=0"]).under(as_user(OWNER + 100)).run();
    let run = limited("doctor --json")?;
    finds(&run, "perf_events", None)?;
    finds(&run, "kernel stacks", Some("kernel.perf_event_paranoid=1"))?;
    finds(&run, "kernel symbols", Some("kernel.kptr_restrict=0"))?;
    // The kernel allows some for each processor, whatever the limit.
    let allowance = crate::support::procfs::kernel_setting("perf_event_mlock_kb")?;
    // SAFETY: the call takes and returns plain numbers.
    let threads = allowance * unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } / 8;
    finds(&run, "locked memory", (threads < 500).then_some("ulimit -l"))?;

    let table = limited("doctor")?;
    let rows: Vec<_> = table.stdout.lines().collect();
    let has_fix = |pair: &[&str]| {
        pair[0].split_whitespace().take(3).eq(["FAILED", "kernel", "stacks"]) && pair[1].contains("fix: ")
    };
    ensure!(rows.windows(2).any(has_fix), "{table}");
    Ok(())
}

#[test]
fn a_seccomp_filter_is_found_out() -> Result<()> {
    // The launcher takes the JVM's place under the filter.
    let launcher = paths::build().join("jvmprof");
    let filtered =
        without_perf_events(service().under(["sh", "-c", r#"exec "$0" doctor --json"#]).under([launcher]));
    let run = filtered.run()?;
    finds(&run, "seccomp", Some("allow perf_event_open"))?;
    finds(&run, "perf_events", Some("seccomp"))
}

#[test]
fn with_a_pid_it_tries_the_attach_and_loads_nothing() -> Result<()> {
    let target = Target::start(service())?;
    finds(&target.jvmprof("doctor --json").run()?, "attach", None)?;
    ensure!(target.agents()?.is_empty(), "an agent was loaded");
    target.jvmprof("list").run()?;
    finds(&target.jvmprof("doctor --json").run()?, "attach", None)?;
    target.finish()?;

    let target = Target::start(service().flag("-XX:+DisableAttachMechanism"))?;
    let run = target.jvmprof("doctor --json").spawn()?.wait()?;
    ensure!(run.status.code() == Some(1), "{run}");
    finds(&run, "attach", Some("-agentpath"))?;
    target.finish().map(drop)
}

#[test]
fn with_a_pid_it_tries_with_that_jvms_rights() -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    let powerless_root = service().under(["setpriv", "--bounding-set=-all,+dac_override", "--inh-caps=-all"]);
    for mut target in [Container::new().rootless(OWNER, 0).start(service())?, Target::start(powerless_root)?]
    {
        let run = target.jvmprof("doctor --json").run()?;
        finds(&run, "attach", None)?;
        finds(&run, "perf_events", None)?;
        finds(&run, "kernel stacks", Some("perf_event_paranoid=1"))?;
        let profiled = target.is_profiled()?;
        ensure!(says(&profiled, "user-only perf_events"), "the agent disagrees\n{profiled}");
        target.finish()?;
    }
    Ok(())
}
