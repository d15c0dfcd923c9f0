//! A root launcher gives kernel stacks to a JVM that may not sample the kernel.

use std::fs;

use anyhow::{Result, ensure};
use jvm_tests::{Collapsed, Jdk, Jvm, tolerance};

use crate::support::privileges::{have_root, have_user_only_perf_events};
use crate::support::{Container, MILLISECOND, OWNER, Target, as_user, until};

fn reader() -> Jvm {
    Jvm::new(Jdk::newest(), "Service").arg("kernel")
}

/// The processes that serve counters to this JVM.
fn servers(target: &Target) -> Result<usize> {
    let command = format!("serve-counters\0{}\0", target.pid);
    let lines =
        fs::read_dir("/proc")?.flatten().filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    Ok(lines.filter(|line| String::from_utf8_lossy(line).contains(&command)).count())
}

fn gets_kernel_stacks(mut target: Target) -> Result<()> {
    // The thread of the turn starts after the launcher has ended.
    target.jvmprof("start --fdtransfer -i 1ms -o collapsed").run()?;
    ensure!(servers(&target)? == 1);
    let burned = target.burn()?;
    let profile = Collapsed::parse(&target.jvmprof("stop").run()?.stdout)?;
    let all = profile.count_in("Service.inKernel");
    tolerance::due_samples(all, burned, MILLISECOND)?;
    let named = profile.count(|line| line.has("Service.inKernel") && line.has("vfs_read_[k]"));
    ensure!(named * 2 > all, "{profile}");
    until(&mut target, |target| Ok(servers(target)? == 0))?;
    target.finish().map(drop)
}

#[test]
fn an_unprivileged_jvm_gets_kernel_stacks() -> Result<()> {
    if !have_root() || !have_user_only_perf_events() {
        return Ok(());
    }
    let target = Target::start(reader().under(as_user(OWNER)))?;
    target
        .jvmprof("start --fdtransfer")
        .under(as_user(OWNER))
        .fails(1, &["cannot open a counter", "as root"])?;
    gets_kernel_stacks(target)
}

#[test]
fn a_jvm_in_a_container_gets_kernel_stacks() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    gets_kernel_stacks(Container::new().user(OWNER).start(reader())?)
}
