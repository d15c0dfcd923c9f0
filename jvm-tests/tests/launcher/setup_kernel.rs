//! `scripts/setup-kernel.sh`, on a folder that stands in for the root.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::{Finished, paths};
use tempfile::TempDir;

use crate::support::{OWNER, as_user, have_root};

const SETTINGS: [&str; 2] = ["proc/sys/kernel/perf_event_paranoid", "proc/sys/kernel/kptr_restrict"];
const CONF: &str = "etc/sysctl.d/99-jvmprof.conf";

struct Root(TempDir);

impl Root {
    fn with(values: [i32; 2]) -> Result<Self> {
        let root = Self(TempDir::with_prefix("a root ")?);
        fs::create_dir_all(root.path("proc/sys/kernel"))?;
        root.set(values).map(|()| root)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn set(&self, values: [i32; 2]) -> Result<()> {
        (0..2)
            .try_for_each(|index| Ok(fs::write(self.path(SETTINGS[index]), format!("{}\n", values[index]))?))
    }

    fn script(&self, flags: &str) -> Program {
        let script = Program::new(paths::workspace().join("scripts/setup-kernel.sh"));
        script.arg("--root").arg(self.0.path()).args(flags.split_whitespace())
    }

    /// Runs the script, and checks its exit status and the settings after it.
    fn check(&self, script: Program, status: i32, values: [i32; 2]) -> Result<Finished> {
        let run = script.spawn()?.wait()?;
        for (name, value) in SETTINGS.into_iter().zip(values) {
            ensure!(
                fs::read_to_string(self.path(name))? == format!("{value}\n"),
                "{name} is not {value}\n{run}"
            );
        }
        ensure!(run.status.code() == Some(status), "{run}");
        Ok(run)
    }

    fn run(&self, flags: &str, status: i32, values: [i32; 2]) -> Result<Finished> {
        self.check(self.script(flags), status, values)
    }

    fn persisted(&self) -> Result<Vec<String>> {
        let text = fs::read_to_string(self.path(CONF))?;
        Ok(text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect())
    }
}

#[test]
fn it_sets_both_says_what_they_expose_and_reverts_even_after_two_runs() -> Result<()> {
    let root = Root::with([4, 1])?;
    for _ in 0..2 {
        let run = root.run("", 0, [1, 0])?;
        ensure!(run.stdout.contains("perf_events on their own") && run.stdout.contains("kallsyms"), "{run}");
    }
    ensure!(!root.path("etc").exists(), "it persisted unasked");
    for _ in 0..2 {
        root.run("--revert", 0, [4, 1])?;
    }
    ensure!(!root.path("var/lib/jvmprof").exists(), "its notes are left");
    Ok(())
}

#[test]
fn check_only_reports() -> Result<()> {
    let root = Root::with([2, 0])?;
    let run = root.run("--check", 1, [2, 0])?;
    ensure!(run.stdout.contains("kernel.perf_event_paranoid is 2, and should be 1"), "{run}");
    ensure!(fs::read_dir(&root.0)?.count() == 1, "it has written something");
    root.set([-1, 0])?;
    root.run("--check", 0, [-1, 0]).map(drop)
}

#[test]
fn persist_writes_a_file_that_revert_removes() -> Result<()> {
    let root = Root::with([2, 2])?;
    root.run("", 0, [1, 0])?;
    for _ in 0..2 {
        ensure!(root.run("--persist", 0, [1, 0])?.stderr.is_empty());
        ensure!(root.persisted()? == ["kernel.perf_event_paranoid = 1", "kernel.kptr_restrict = 0"]);
    }
    fs::write(root.path("etc/sysctl.d/10-early.conf"), "kernel.kptr_restrict = 1\n")?;
    fs::write(root.path("etc/sysctl.d/99-zz.conf"), " kernel.perf_event_paranoid=3\r\n")?;
    let run = root.run("--persist", 0, [1, 0])?;
    ensure!(run.stderr.contains("99-zz.conf also sets") && !run.stderr.contains("10-early"), "{run}");
    root.run("--revert", 0, [2, 2])?;
    ensure!(!root.path(CONF).exists() && root.path("etc/sysctl.d/99-zz.conf").exists());
    Ok(())
}

#[test]
fn a_looser_setting_is_never_tightened() -> Result<()> {
    let root = Root::with([-1, 1])?;
    root.run("--persist", 0, [-1, 0])?;
    ensure!(root.persisted()? == ["kernel.kptr_restrict = 0"]);
    root.run("--revert", 0, [-1, 1]).map(drop)
}

#[test]
fn revert_leaves_what_someone_has_set_since() -> Result<()> {
    let root = Root::with([2, 1])?;
    root.run("", 0, [1, 0])?;
    root.set([3, 0])?;
    root.run("--revert", 0, [3, 1]).map(drop)
}

#[test]
fn a_failure_is_explained_and_changes_nothing() -> Result<()> {
    let root = Root::with([2, 1])?;
    ensure!(root.run("--presist", 2, [2, 1])?.stderr.contains("unknown argument --presist"));
    ensure!(root.run("--check --revert", 2, [2, 1])?.stderr.contains("only one of"));
    if have_root() {
        ensure!(root.check(root.script("").under(as_user(OWNER)), 1, [2, 1])?.stderr.contains("as root"));
    }
    fs::remove_file(root.path(SETTINGS[1]))?;
    let run = root.script("").spawn()?.wait()?;
    ensure!(run.status.code() == Some(1) && run.stderr.contains("cannot read"), "{run}");
    ensure!(fs::read_to_string(root.path(SETTINGS[0]))? == "2\n", "{run}");
    Ok(())
}
