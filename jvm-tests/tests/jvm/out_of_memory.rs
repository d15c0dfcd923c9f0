//! `live` records the objects that were alive at the first `OutOfMemoryError`.

use anyhow::{Result, ensure};
use jvm_tests::heap::holders;
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, skip};

use crate::support::census::all_of;

on_every_jdk!(the_objects_that_filled_the_heap_are_recorded_however_the_error_ends);

const HEAP: u64 = 64 << 20;

/// The interval is so short that every one of the 64 KB arrays is sampled.
fn filling(jdk: &'static Jdk, step: &str) -> Jvm {
    holders(jdk, step)
        .flag(format!("-Xmx{HEAP}"))
        .agent("start,alloc=4k,live,total,file=out.jfr,file=out.collapsed")
}

/// A local variable holds the objects, so they are garbage as soon as the error has been thrown.
fn has_the_full_heap(run: &Finished) -> Result<()> {
    let live = run.collapsed("out.collapsed")?;
    let (kept, garbage) = (
        live.count(|line| line.has_calls(&["Holders.overflow", "long[]_[i]"])),
        live.count_in("Holders.makeGarbage"),
    );
    ensure!((HEAP * 2 / 3..HEAP).contains(&kept) && garbage < HEAP / 50, "{live}\n{run}");
    let recorded = run.recording("out.jfr")?.amount(|seen| seen.kind == "profiler.LiveObject");
    ensure!(recorded == live.total(), "the recording has {recorded} bytes\n{live}");
    Ok(())
}

fn the_objects_that_filled_the_heap_are_recorded_however_the_error_ends(jdk: &'static Jdk) -> Result<()> {
    if jdk.version == 8 {
        return crate::support::only_message(&filling(jdk, "survive").run()?, &["JDK 11", "live"]).map(drop);
    }
    let ends_with = |jvm: Jvm, status: i32| {
        let run = jvm.spawn()?.wait()?;
        ensure!(run.status.code() == Some(status), "{run}");
        has_the_full_heap(&run)
    };
    all_of([
        ("uncaught", ends_with(filling(jdk, "overflow"), 1)),
        ("caught", ends_with(filling(jdk, "survive survive"), 0)),
        ("exit", ends_with(filling(jdk, "overflow").flag("-XX:+ExitOnOutOfMemoryError"), 3)),
    ])
}

#[test]
fn every_collector_has_them_recorded() -> Result<()> {
    let jdk = Jdk::newest();
    for collector in ["Serial", "Parallel", "Z", "Shenandoah"] {
        let Some(flags) = jdk.collector(collector)? else {
            skip(&format!("the JDK lacks {collector}"));
            continue;
        };
        for sign in ['+', '-'] {
            let jvm =
                filling(jdk, "overflow").flags(&flags).flag(format!("-XX:{sign}ExitOnOutOfMemoryError"));
            has_the_full_heap(&jvm.spawn()?.wait()?)?;
        }
    }
    Ok(())
}
