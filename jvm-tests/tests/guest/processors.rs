//! A machine with more processors than a session has shards.

use std::time::Duration;

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, tolerance};

use crate::machine::Machine;
use crate::profile::{Engine, has_samples};

/// The emulated processors share a billion instructions a second, so each is 64 times slower than the guest's clock assumes.
/// The interval is longer than the default to make up for part of that.
const INTERVAL: Duration = Duration::from_millis(50);

#[test]
fn under_a_thousandth_is_dropped_with_a_busy_thread_on_each_of_64_processors() -> Result<()> {
    let _machine = Machine::take()?;
    let options = format!("start,interval={}ms,file=out.collapsed", INTERVAL.as_millis());
    let jvm =
        Jvm::new(Jdk::newest(), "Saturation").agent(&options).arg((170 * INTERVAL).as_millis().to_string());
    let run = jvm.timeout(Duration::from_secs(1200)).run()?;
    ensure!(run.reported("processors")? == 64, "the guest needs --cpus 64\n{run}");
    Engine::NamedKernelStacks.is_announced_by(&run)?;
    let profile = run.collapsed("out.collapsed")?;
    println!("{} samples were recorded and {} dropped", profile.total(), profile.dropped);
    tolerance::share_at_most(profile.dropped, profile.total() + profile.dropped, 0.001)?;
    has_samples(&profile, "Cpu.burn", run.cpu_time("total")?, INTERVAL)
}
