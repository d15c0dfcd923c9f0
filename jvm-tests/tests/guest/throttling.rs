//! `slow` on a service under the kernel's real CPU limit.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, tolerance};

use crate::machine::Machine;

/// With two processors, the kernel often throttles the service's thread while the agent's polling thread runs on.
#[test]
fn a_throttled_service_has_that_as_its_first_cause_and_not_the_run_queue() -> Result<()> {
    let _machine = Machine::take()?;
    fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+cpu")?;
    fs::create_dir_all("/sys/fs/cgroup/limited")?;
    fs::write("/sys/fs/cgroup/limited/cpu.max", "40000 100000")?;
    let join = r#"echo $$ >/sys/fs/cgroup/limited/cgroup.procs && exec "$@""#;
    let jvm = Jvm::with_api(Jdk::newest(), "Checkout")?.under(["sh", "-c", join, "sh"]);
    let jvm = jvm.flags(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dslow=5"]).arg("cpu");
    let run =
        jvm.agent("start,event=ctimer,wall=20ms,file=out.jfr").timeout(Duration::from_secs(600)).run()?;

    let answer = jvmprof("slow --json --latency 40ms").arg(run.path("out.jfr")).run()?.json()?;
    let (operation, computed) = (&answer["operations"][0], run.reported("cpu:cpu")?);
    let extra = |index: usize| operation["causes"][index]["extra_ns"].as_u64().unwrap_or(0);
    ensure!(
        operation["causes"][0]["kind"] == "throttling" && operation["causes"][1]["kind"] == "cpu",
        "{operation}"
    );
    let total = operation["extra_ns"].as_u64().context("no extra time")?;
    tolerance::near(extra(0), total - computed, 0.2)
        .and(tolerance::near(extra(1), computed, 0.2))
        .context(operation.to_string())
}
