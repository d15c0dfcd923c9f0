//! Finding JVMs: `ps`, and picking one by its pid or its name.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Jdk, Jvm, compile, paths};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Container, OWNER, Target, have_root, service};

/// A copy of `Service` under a name that no other JVM on this machine has.
struct Namesake {
    name: String,
    folder: TempDir,
}

impl Namesake {
    fn new() -> Result<Self> {
        static COPIES: AtomicU32 = AtomicU32::new(0);
        // It is as long as "Service", so the class file stays valid.
        let name = format!("S{:06x}", std::process::id() * 4 + COPIES.fetch_add(1, Ordering::Relaxed));
        let (mut code, folder) = (fs::read(compile::workloads()?.join("Service.class"))?, TempDir::new()?);
        while let Some(at) = code.windows(7).position(|bytes| bytes == b"Service") {
            code[at..at + 7].copy_from_slice(name.as_bytes());
        }
        fs::write(folder.path().join(format!("{name}.class")), code)?;
        Ok(Self { name, folder })
    }

    fn start(&self, flag: &str) -> Result<Target> {
        let jvm =
            Jvm::new(Jdk::newest(), &self.name).class_path(&self.folder).class_path(compile::workloads()?);
        Target::start(jvm.flag(flag))
    }
}

#[test]
fn a_main_class_picks_its_jvm_and_several_matches_are_listed() -> Result<()> {
    let class = Namesake::new()?;
    jvmprof("status").arg(&class.name).fails(1, &["no JVM is"])?;

    let one = class.start("-XX:+UsePerfData")?;
    jvmprof("start").arg(class.name.to_lowercase()).run()?;
    ensure!(one.is_running()?, "another JVM was picked");

    let other = class.start("-XX:-UsePerfData")?;
    let run = jvmprof("stop").arg(&class.name).fails(1, &["2 JVMs match", "by its pid"])?;
    for pid in [one.pid, other.pid] {
        let is_its = |line: &str| line.starts_with(&format!("{pid} ")) && line.ends_with(&class.name);
        ensure!(run.stderr.lines().any(is_its), "{pid} is not listed\n{run}");
    }
    ensure!(one.is_running()?, "one of several was picked");
    one.finish().and(other.finish()).map(drop)
}

#[test]
fn jps_picks_the_only_jvm() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mut target = Container::new().share(paths::build()).start(service().arg("busy"))?;
    let inside = ["nsenter", "--mount", "--pid", "--net", "--target", &target.pid.to_string()];
    let run = jvmprof("-d 0.3 -i 1ms jps").under(inside).run()?;
    ensure!(run.stdout.contains("Cpu.spin") && run.stderr.contains("profiling JVM 1 "), "{run}");
    // From outside, the same agent is found.
    target.is_profiled()?;
    ensure!(target.agents()?.len() == 1, "{:?}", target.agents());
    target.finish().map(drop)
}

#[test]
fn a_pid_that_is_no_process_is_named() -> Result<()> {
    // The kernel gives out none this high.
    jvmprof("5000000").fails(1, &["no process 5000000", "jvmprof ps"])?;
    let target = Target::start(service())?;
    let mut threads =
        fs::read_dir(format!("/proc/{}/task", target.pid))?.flatten().map(|task| task.file_name());
    let thread = threads.find(|tid| *tid != *target.pid.to_string()).context("the JVM has one thread")?;
    jvmprof("").arg(thread).fails(1, &[&format!("a thread of process {}", target.pid)])?;
    target.finish().map(drop)
}

fn listed(pid: u32) -> Result<Option<Value>> {
    let jvms: Vec<Value> = serde_json::from_str(&jvmprof("ps --json").run()?.stdout)?;
    Ok(jvms.into_iter().find(|jvm| jvm["pid"] == pid))
}

#[test]
fn ps_lists_jvms_and_nothing_else_and_their_names_stay_text() -> Result<()> {
    let (jdk, folder) = (Jdk::newest(), TempDir::new()?);
    let jar = folder.path().join("my \x1b[2J\napp.jar");
    let pack = Program::new(jdk.tool("jar")).arg("cfe").arg(&jar).arg("Service").arg("-C");
    pack.arg(compile::workloads()?).arg(".").run()?;
    let mut jvm = Program::new(jdk.tool("java")).arg("-jar").arg(&jar).spawn()?;
    jvm.wait_for("ready")?;
    let bystander = Program::new("cat").spawn()?;

    let entry = listed(jvm.pid())?.context("the JVM is not listed")?;
    let version = entry["java_version"].as_str().unwrap_or_default().trim_start_matches("1.");
    ensure!(entry["main"] == json!(jar) && version.starts_with(&jdk.version.to_string()), "{entry}");
    ensure!(entry["container_pid"].is_null() && listed(bystander.pid())?.is_none(), "{entry}");
    let table = jvmprof("ps").run()?;
    let row = table.stdout.lines().find(|row| row.starts_with(&format!("{} ", jvm.pid())));
    ensure!(row.is_some_and(|row| row.ends_with("app.jar") && !row.contains('\x1b')), "{table}");
    jvm.wait()?.successful().map(drop)
}

#[test]
fn ps_lists_a_jvm_in_a_container() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let target = Container::new().rootless(OWNER, 0).start(service())?;
    let entry = listed(target.pid)?.context("the JVM is not listed")?;
    ensure!(entry["container_pid"] == 1 && entry["main"] == "Service", "{entry}");
    ensure!(entry["user"] == format!("uid {OWNER}") && entry["java_version"].is_string(), "{entry}");
    target.finish().map(drop)
}
