//! `run` and `agent-path`: the agent that the launcher carries, in JVMs from their start.

use std::fs;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Collapsed, Jdk, compile, on_every_jdk, tolerance};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{
    MILLISECOND, STRANGER, Target, folder_of, has_turn, have_root, says, service, set_mode,
};

on_every_jdk!(newest: a_jvm_is_profiled_from_its_start);

/// The launcher, with a place of its own to unpack the agent in, and `$JAVA` and `$CLASSPATH` for its command.
fn launcher(line: &str, jdk: &'static Jdk, data: &TempDir) -> Result<Program> {
    let launcher = jvmprof(line).env("XDG_DATA_HOME", data.path().join("my data")).read_by(jdk);
    Ok(launcher.env("JAVA", jdk.tool("java")).env("CLASSPATH", compile::workloads()?))
}

fn a_jvm_is_profiled_from_its_start(jdk: &'static Jdk) -> Result<()> {
    let data = TempDir::new()?;
    let run = launcher("run -i 1ms -f", jdk, &data)?.args(["a, b.jfr", "--", "sh", "-c"]);
    let run = run.arg(r#"mkdir elsewhere; cd elsewhere; echo | "$JAVA" Service"#).run()?;
    let recording = run.recording("a, b.jfr")?;
    tolerance::due_samples(recording.count_in("Service.first"), run.cpu_time("burned")?, MILLISECOND)?;
    let before_main = recording.count_in("Threads::create_vm") + recording.count_in("checkAndLoadMain");
    ensure!(before_main > 0, "the start is missing\n{recording}");
    ensure!(says(&run, "a, b.jfr") && !run.stderr.contains("WARNING"), "{run}");
    Ok(())
}

#[test]
fn each_jvm_of_a_command_gets_a_file() -> Result<()> {
    let data = TempDir::new()?;
    let script = r#"echo | "$JAVA" Service & echo | "$JAVA" Service; wait; echo | "$JAVA" Service"#;
    let run = launcher("run -i 1ms -f out.collapsed -f %p.folded -- sh -c", Jdk::newest(), &data)?;
    let run = run.arg(script).run()?;
    for extension in [".collapsed", ".folded"] {
        let names: Vec<_> = run.files()?.into_iter().filter(|name| name.ends_with(extension)).collect();
        ensure!(names.len() == 3, "{names:?}\n{run}");
        for name in names {
            has_turn(&run.collapsed(&name)?, "first", run.cpu_time("burned")?)?;
        }
    }
    Ok(())
}

#[test]
fn the_profile_is_printed_after_the_command_and_not_into_its_pipes() -> Result<()> {
    let data = TempDir::new()?;
    let run = launcher("run -i 1ms -o collapsed -- sh -c", Jdk::newest(), &data)?;
    let run =
        run.arg(r#"echo | "$JAVA" Service | cat >own.txt"#).env("JAVA_TOOL_OPTIONS", "-Dkept=1").run()?;
    ensure!(run.text("own.txt")?.lines().count() == 2 && run.stderr.contains("-Dkept=1"), "{run}");
    ensure!(Collapsed::parse(&run.stdout)?.count_in("Service.first") > 0, "{run}");
    Ok(())
}

#[test]
fn the_commands_exit_status_is_returned() -> Result<()> {
    let data = TempDir::new()?;
    let run = |line: &str| launcher(&format!("run {line}"), Jdk::newest(), &data);
    let exit = run("-f out.txt -- sh -c")?.arg(r#""$JAVA" Exit exit 0"#).spawn()?.wait()?;
    ensure!(exit.status.code() == Some(3) && exit.text("out.txt")?.contains("Total samples"), "{exit}");
    run("-- sh -c")?.arg("kill -KILL $$").fails(137, &["no JVM was profiled"])?;
    run("-- ./missing")?.fails(127, &["cannot run ./missing"])?;
    run("-- /dev/null")?.fails(126, &["cannot run /dev/null"])?;
    let refused = run("-f missing/out.jfr -- touch ran")?.fails(1, &["cannot open", "missing/out.jfr"])?;
    ensure!(!refused.path("ran").exists(), "the command ran");
    Ok(())
}

#[test]
fn a_signal_reaches_the_command_and_the_profile_is_written() -> Result<()> {
    let (jdk, data) = (Jdk::newest(), TempDir::new()?);
    let run = launcher("run -i 1ms -f out.collapsed --", jdk, &data)?.arg(jdk.tool("java"));
    let mut run = run.args(["Exit", "signal", "200"]).spawn()?;
    run.wait_for("waiting")?;
    run.signal(Signal::SIGTERM)?;
    let run = run.wait()?;
    ensure!(
        run.status.code() == Some(143) && run.collapsed("out.collapsed")?.count_in("Cpu.burn") > 0,
        "{run}"
    );
    Ok(())
}

fn agent_path(variable: &'static str, folder: &Path) -> Program {
    jvmprof("agent-path").env("XDG_DATA_HOME", "").env("HOME", "").env(variable, folder)
}

#[test]
fn agent_path_is_stable_and_names_a_library_that_works() -> Result<()> {
    let home = TempDir::new()?;
    let path = home.path().join(".local/share/jvmprof/libprofiler.so");
    let unpack = || -> Result<u64> {
        let run = agent_path("HOME", home.path()).run()?;
        ensure!(run.stdout.strip_suffix('\n').context("no line")? == path.as_os_str(), "{run}");
        Ok(path.metadata()?.ino())
    };
    ensure!(unpack()? == unpack()?, "a good copy was replaced");

    // An older release's copy is replaced, and a JVM that has it open keeps it.
    fs::write(&path, "older")?;
    fs::hard_link(&path, home.path().join("in use"))?;
    unpack()?;
    ensure!(fs::read(home.path().join("in use"))? == b"older");
    let mut target = Target::start(service().flag(format!("-agentpath:{}", path.display())))?;
    target.is_profiled()?;
    ensure!(target.agents()? == [path.display().to_string()], "{:?}", target.agents());
    target.finish().map(drop)
}

#[test]
fn the_agent_is_not_unpacked_where_another_user_could_replace_it() -> Result<()> {
    let open = TempDir::new()?;
    set_mode(open.path(), 0o777)?;
    agent_path("XDG_DATA_HOME", open.path()).fails(1, &["another user could change", "XDG_DATA_HOME"])?;
    ensure!(fs::read_dir(&open)?.count() == 0, "something was unpacked");
    if !have_root() {
        return Ok(());
    }
    // With no home, it goes to the temporary folder, where anyone can take its name first.
    let (shared, ours) = (folder_of(0, 0o1777)?, TempDir::new()?);
    let link = shared.path().join("jvmprof-0");
    symlink(&ours, &link)?;
    lchown(&link, Some(STRANGER), None)?;
    agent_path("TMPDIR", shared.path()).fails(1, &["another user could change"])?;
    ensure!(fs::read_dir(&ours)?.count() == 0, "the link was followed");
    fs::remove_file(&link)?;
    agent_path("TMPDIR", shared.path()).run()?;
    ensure!(link.join("libprofiler.so").exists());
    Ok(())
}
