//! A wait for a pthread lock gets the time that it took.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, Observation, compile, on_every_jdk, tolerance};

use crate::support::Showing;

on_every_jdk!(ends: every_wait_gets_its_time);

const WAITS: [(&str, &str); 3] = [
    ("wait_for_mutex", "pthread_mutex_lock_hook"),
    ("wait_to_read", "pthread_rwlock_rdlock_hook"),
    ("wait_to_write", "pthread_rwlock_wrlock_hook"),
];

fn every_wait_gets_its_time(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::with_plugin(jdk, "NativeCalls")?
        .agent("start,nativelock,total,file=out.jfr,file=out.collapsed")
        .arg(compile::native("native_locks.c")?)
        .args(WAITS.map(|(function, _)| format!("{function}=300000000")))
        .arg("lock_uncontended=100000")
        .run()?;
    let (recording, profile) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    for (function, lock) in WAITS {
        let is_it = |seen: &Observation| {
            seen.kind == "profiler.NativeLock"
                && seen.stack.has_calls(&[function, lock])
                && seen.stack.has("NativeCalls.main")
        };
        tolerance::near(recording.amount(is_it), run.reported(function)?, 0.1).showing(&recording)?;
        tolerance::near(profile.count_in(function), recording.amount(is_it), 0.001).showing(&profile)?;
    }
    ensure!(profile.count_in("lock_uncontended") == 0, "{profile}");
    Ok(())
}
