//! The kernel's other events land on the code that caused them, in their known numbers.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, skip, tolerance};
use object::{Object, ObjectSymbol};

use crate::support::privileges::{as_user, have_perf_events, have_user_only_perf_events};
use crate::support::{Showing, only_message};

fn workload() -> Jvm {
    // SAFETY: the call only returns a number.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    Jvm::new(Jdk::newest(), "Occurrences").flag(format!("-Dpage={page}")).without_huge_pages()
}

/// In a mount namespace of its own.
fn with_tracefs() -> Jvm {
    workload().under([
        "unshare",
        "--mount",
        "sh",
        "-c",
        r#"mount -t tracefs none /sys/kernel/tracing && exec "$@""#,
        "sh",
    ])
}

fn profile(jvm: Jvm, options: &str) -> Result<Collapsed> {
    let run = jvm.agent(&format!("start,{options},file=out.collapsed")).run()?;
    only_message(&run, &["sampling ", "(interval "])?;
    run.collapsed("out.collapsed")
}

fn is_refused(jvm: Jvm, event: &str, words: &[&str]) -> Result<Finished> {
    let run = jvm.agent(&format!("start,event={event},file=out.collapsed")).run()?;
    only_message(&run, &[&["cannot sample", event], words].concat())?;
    Ok(run)
}

fn has_exactly(profile: &Collapsed, method: &str, count: u64) -> Result<()> {
    ensure!(
        profile.count_in(method) == count && profile.dropped == 0,
        "expected {count} in {method}\n{profile}"
    );
    Ok(())
}

#[test]
fn page_faults_are_counted_at_any_period() -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    for (jvm, period, slack) in
        [(workload(), 1, 0.03), (as_user(workload(), 65_532), 7, 0.03), (workload(), 1000, 0.1)]
    {
        let run = jvm
            .agent(&format!("start,event=page-faults,interval={period},total,file=out.collapsed"))
            .run()?;
        let profile = run.collapsed("out.collapsed")?;
        tolerance::near(profile.count_in("Occurrences.faults"), 16_384, slack).showing(&profile)?;
    }
    Ok(())
}

#[test]
fn each_sleep_is_one_sample_of_context_switches() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let profile = profile(workload(), "event=context-switches")?;
    let asleep = profile.count(|line| line.has("Occurrences.sleeps") && line.has("schedule_[k]"));
    tolerance::near(asleep, 200, 0.15).showing(&profile)?;
    only_message(&workload().agent("start,event=context-switches,interval=1").run()?, &["interval=2"])
        .map(drop)
}

#[test]
fn a_breakpoint_counts_calls_or_their_bytes() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    has_exactly(&profile(workload(), "event=write")?, "Occurrences.writes", 1000)?;
    has_exactly(&profile(workload(), "event=write,total")?, "Occurrences.writes", 3000)?;
    let function = if Jdk::newest().version >= 21 { "JavaThread::sleep_nanos" } else { "JVM_Sleep" };
    let profile = profile(workload(), &format!("event={function}"))?;
    ensure!(
        profile.count(|line| line.has("Occurrences.sleeps") && line.leaf() == function) == 200,
        "{profile}"
    );
    Ok(())
}

#[test]
#[cfg(target_arch = "aarch64")]
fn a_watchpoint_is_refused() -> Result<()> {
    is_refused(workload(), "mem:environ", &["would hang"]).map(drop)
}

/// The three methods run the same loop, so their cycles are split as their CPU time is.
#[test]
#[cfg(target_arch = "aarch64")]
fn the_cycle_counter_follows_a_known_split() -> Result<()> {
    if !Path::new("/sys/bus/event_source/devices/armv8_pmuv3").exists() {
        skip("this machine has no Arm cycle counter");
        return Ok(());
    }
    let jvm =
        Jvm::new(Jdk::newest(), "Split").agent("start,event=cycles,interval=3000000,file=out.collapsed");
    let run = jvm.arg("1000").run()?;
    let profile = run.collapsed("out.collapsed")?;
    let total = profile.count_in("Cpu.burn");
    ensure!(total >= 200, "{run}\n{profile}");
    ["large", "medium", "small"].into_iter().try_for_each(|method| {
        let truth = run.cpu_time(method)?.div_duration_f64(run.cpu_time("total")?);
        let count = profile.count(|line| line.has_calls(&[&format!("Split.{method}"), "Cpu.burn"]));
        tolerance::share(count, total, truth).context(method).showing(&profile)
    })
}

#[test]
fn a_tracepoint_counts_its_system_calls() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    has_exactly(&profile(with_tracefs(), "event=syscalls:sys_enter_write")?, "Occurrences.writes", 1000)
}

#[test]
fn a_uprobe_counts_calls() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    } else if !Path::new("/sys/bus/event_source/devices/uprobe").exists() {
        skip("this kernel has no uprobes");
        return Ok(());
    }
    let libc = Jdk::newest().libc()?.display().to_string();
    let bytes = std::fs::read(&libc)?;
    let write = object::File::parse(&*bytes)?
        .dynamic_symbols()
        .find(|symbol| symbol.name() == Ok("write"))
        .map(|symbol| symbol.address());
    has_exactly(
        &profile(workload(), &format!("event=uprobe:{libc}+{:#x}", write.context("no write")?))?,
        "Occurrences.writes",
        1000,
    )
}

#[test]
fn an_event_that_sampling_causes_cannot_hang_the_jvm() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    is_refused(with_tracefs(), "raw_syscalls:sys_enter", &["causes this event", "use interval="])?;
    is_refused(with_tracefs(), "signal:signal_deliver", &["causes this event"])?;
    // Only a handler that takes a sample reads the clock.
    let run = workload().agent("start,event=clock_gettime,file=out.collapsed").run()?;
    ensure!(run.stderr.contains("no longer sampled"), "{run}");
    Ok(())
}

#[test]
fn list_shows_what_opens_and_the_rest_says_why_not() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let list = Jvm::new(Jdk::newest(), "Hello").agent("list").run()?;
    let is_listed = |event: &str| list.stdout.lines().any(|line| line.trim() == event);
    ensure!(is_listed("page-faults") && is_listed("mem:breakpoint"), "{list}");
    for (listed, event) in
        [("cycles", "cycles"), ("LLC-load-misses", "LLC-load-misses"), ("kprobe:func", "kprobe:ksys_write")]
    {
        if is_listed(listed) {
            ensure!(profile(workload(), &format!("event={event}"))?.total() > 0, "no sample of {event}");
        } else {
            is_refused(workload(), event, &["has no"])?;
        }
    }
    is_refused(workload(), "page-fault", &["the nearest is page-faults"]).map(drop)
}
