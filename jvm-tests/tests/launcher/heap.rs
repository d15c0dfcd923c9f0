//! `heap` takes the dump of a running JVM itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::heap::{analyse, class_row, holders};
use jvm_tests::{Jdk, on_every_jdk, paths};

use crate::support::{Container, Target, folder_of, on_terminal, says};

on_every_jdk!(a_dump_is_announced_taken_and_deleted);

const SESSIONS: &str = "Holders$Session, held by static Holders$Registry.sessions (a HashMap)";

fn leftovers(folder: &Path) -> Result<usize> {
    Ok(fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(".jvmprof"))
        .count())
}

fn a_dump_is_announced_taken_and_deleted(jdk: &'static Jdk) -> Result<()> {
    let (target, folder) = (Target::start(holders(jdk, "sessions=10000 pause"))?, folder_of(0, 0o755)?);
    let run = target.jvmprof(&format!("heap --dump-dir {}", folder.path().display())).run()?;
    ensure!(run.stdout.lines().nth(1).is_some_and(|line| line.ends_with(SESSIONS)), "{run}");
    ensure!(matches!(run.messages()[..], [line] if line.contains("will pause")), "{run}");
    ensure!(fs::read_dir(folder.path())?.count() == 0 && target.agents()?.is_empty(), "{run}");
    target.finish().map(drop)
}

#[test]
fn a_kept_dump_is_private_and_can_be_compared_with_the_jvm_later() -> Result<()> {
    let mut target = Target::start(holders(Jdk::newest(), "sessions=10000 pause images=500 pause"))?;
    let first = target.jvmprof("heap --json -f before.hprof").run()?;
    let kept = first.path("before.hprof");
    ensure!(fs::metadata(&kept)?.permissions().mode() & 0o777 == 0o600, "others can read the dump");
    ensure!(analyse(&kept, "")? == first.json()?, "the kept dump differs");
    target.jvm.proceed()?;
    target.jvm.wait_for("ready")?;
    let growth = target.jvmprof(&format!("heap {}", kept.display())).run()?;
    let first_row = growth.stdout.lines().nth(1).unwrap_or_default();
    ensure!(
        first_row.contains("500 more byte[]") && first_row.ends_with("Registry.images (a LinkedList)"),
        "{growth}"
    );
    target.finish().map(drop)
}

#[test]
fn with_live_on_each_suspect_says_where_it_was_allocated() -> Result<()> {
    for options in ["live,file=out.jfr", "all"] {
        let jvm = holders(Jdk::newest(), "sessions=30000 pause").agent(&format!("start,alloc=16k,{options}"));
        let target = Target::start(jvm)?;
        let run = target.jvmprof("heap").run()?;
        let site =
            run.stdout.lines().nth(2).and_then(|line| line.trim().strip_prefix("Allocated at: Holders."));
        ensure!(
            site.is_some_and(
                |site| site.ends_with(&format!(":{}", paths::marked_line("Holders", "session").unwrap_or(0)))
            ),
            "{run}"
        );
        ensure!(target.is_running()?, "the run has ended");
    }
    Ok(())
}

#[test]
fn a_jvm_in_a_container_is_dumped_only_where_there_is_room() -> Result<()> {
    let prepare = "mount -o remount,size=4m /tmp; chmod 0777 /var/tmp; mkdir /small; mount -t tmpfs -o size=4m none /small";
    let target =
        Container::new().prepare(prepare).user(1234).start(holders(Jdk::newest(), "sessions=10000 pause"))?;
    let run = target.jvmprof("heap --json").run()?;
    ensure!(class_row(&run.json()?, "Holders$Session").context("no sessions")?[0] == 10_000, "{run}");
    ensure!(
        leftovers(&target.inside("/tmp"))? + leftovers(&target.inside("/var/tmp"))? == 0,
        "a folder is left"
    );
    let refused = target
        .jvmprof("heap --dump-dir /small")
        .fails(1, &["/small: only 4.00 MiB are free", "--dump-dir"])?;
    ensure!(!says(&refused, "will pause"), "{refused}");
    target.finish().map(drop)
}

#[test]
fn a_large_dump_shows_progress_on_a_terminal() -> Result<()> {
    let dumped = holders(Jdk::newest(), "images=8000 dump=a.hprof").run()?;
    let run = on_terminal(&format!("heap {}", dumped.path("a.hprof").display())).run()?;
    ensure!(run.stdout.contains("Listing the objects") && run.stdout.contains("Leak suspects"), "{run}");
    Ok(())
}
