//! The application survives being sampled at its worst moments.

use anyhow::{Context, Result, ensure};
use jvm_tests::{Jdk, Jvm, compile, on_every_jdk};

use crate::support::COLLAPSED;

on_every_jdk!(ends: stack_overflows_on_the_smallest_stack_do_not_crash);
on_every_jdk!(newest:
    threads_in_malloc_and_dlopen_meet_no_allocating_handler,
    concurrent_collectors_do_not_hang,
);

fn stack_overflows_on_the_smallest_stack_do_not_crash(jdk: &'static Jdk) -> Result<()> {
    let refusal = Jvm::new(jdk, "Hello").flag("-Xss64k").spawn()?.wait()?;
    let advice = refusal.stdout.split_once("at least ").with_context(|| refusal.to_string())?.1;
    let smallest = format!("-Xss{}", advice.split_whitespace().next().unwrap_or_default());

    let run =
        Jvm::new(jdk, "Overflow").agent("start,interval=100us,file=out.collapsed").flag(smallest).run()?;
    let profile = run.collapsed("out.collapsed")?;
    ensure!(run.reported("overflows")? > 0 && profile.count_in("Overflow.recurse") > 0, "{run}\n{profile}");
    Ok(())
}

fn threads_in_malloc_and_dlopen_meet_no_allocating_handler(jdk: &'static Jdk) -> Result<()> {
    let watched =
        Jvm::with_plugin(jdk, "MallocAndDlopen")?.env("LD_PRELOAD", compile::native("watch_malloc.c")?);
    let run = watched
        .agent(COLLAPSED)
        .args([compile::native("hazards.c")?, compile::native("threads.c")?])
        .run()?;
    ensure!(run.reported("handlers")? > 0, "no handler was watched\n{run}");
    ensure!(run.reported("allocations")? == 0, "a handler allocated\n{run}");
    let profile = run.collapsed("out.collapsed")?;
    ensure!(profile.count_in("Plugin.call") > 0 && profile.count_in("Plugin.open") > 0, "{profile}");
    Ok(())
}

#[test]
fn the_malloc_watcher_notices_an_allocating_handler() -> Result<()> {
    let watcher = compile::native("watch_malloc.c")?;
    let watched = Jvm::with_plugin(Jdk::newest(), "NativeCall")?.env("LD_PRELOAD", &watcher);
    let run = watched.arg("dlopen").arg(watcher).args(["allocate_in_a_handler", "0"]).run()?;
    ensure!(run.reported("handlers")? == 1 && run.reported("allocations")? > 0, "{run}");
    Ok(())
}

fn concurrent_collectors_do_not_hang(jdk: &'static Jdk) -> Result<()> {
    // Not every build of a JDK has ZGC and Shenandoah, but each has G1.
    for collector in ["Z", "Shenandoah", "G1"] {
        let flags = jdk.collector(collector)?;
        ensure!(flags.is_some() || collector != "G1", "no G1");
        if let Some(flags) = flags {
            let jvm = Jvm::new(jdk, "Garbage").agent(COLLAPSED).flags(flags).flag("-Xmx256m");
            let profile = jvm.run()?.collapsed("out.collapsed")?;
            ensure!(profile.count_in("Garbage.descend") > 0, "{collector}\n{profile}");
        }
    }
    Ok(())
}
