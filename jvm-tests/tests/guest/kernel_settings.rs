//! An unprivileged JVM under each value of the two kernel settings, and the script that changes them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::Collapsed;
use jvm_tests::launcher::Program;

use crate::machine::{AGENT, CLASSES, JAVA, Machine, PROFILES, Settings, User};
use crate::profile::Engine;

const CONF: &str = "/etc/sysctl.d/99-jvmprof.conf";

/// Checks that the agent's message, its profile and `doctor` all show this engine to an ordinary user.
fn ordinary_user_gets(engine: Engine) -> Result<()> {
    let file = format!("{PROFILES}/out.collapsed");
    let java = User::Ordinary
        .program(JAVA)
        .arg(format!("-agentpath:{AGENT}=start,loglevel=info,interval=1ms,file={file}"));
    let run = java.args(["-cp", CLASSES, "Syscalls", "150"]).run()?;
    engine.is_announced_by(&run)?;
    engine.has_sampled_syscalls(&run, &Collapsed::parse(&fs::read_to_string(file)?)?)?;

    let doctor = User::Ordinary.jvmprof("doctor --json").run()?;
    let checks = doctor.json()?;
    for (name, works) in [
        ("perf_events", engine != Engine::Timers),
        ("kernel stacks", matches!(engine, Engine::NamedKernelStacks | Engine::UnnamedKernelStacks)),
        ("kernel symbols", engine == Engine::NamedKernelStacks),
    ] {
        let check = checks.as_array().into_iter().flatten().find(|check| check["name"] == name);
        ensure!(check.is_some_and(|check| check["ok"] == works), "expected {works} for {name}\n{doctor}");
    }
    Ok(())
}

#[test]
fn an_ordinary_user_gets_the_best_engine_that_the_settings_allow() -> Result<()> {
    let machine = Machine::take()?;
    for perf_event_paranoid in -1..=3 {
        for kptr_restrict in 0..=2 {
            let settings = Settings { perf_event_paranoid, kptr_restrict };
            machine.set(settings)?;
            ordinary_user_gets(match (perf_event_paranoid, kptr_restrict) {
                (..=1, 0) => Engine::NamedKernelStacks,
                (..=1, _) => Engine::UnnamedKernelStacks,
                (2, _) => Engine::UserOnly,
                // This level is an addition of Debian's. Linux itself treats it as 2.
                _ => Engine::Timers,
            })
            .with_context(|| format!("with {settings:?}"))?;
        }
    }
    Ok(())
}

#[test]
fn the_set_up_script_gives_kernel_stacks_until_it_is_reverted() -> Result<()> {
    const TIGHT: Settings = Settings { perf_event_paranoid: 3, kptr_restrict: 2 };
    const LOOSE: Settings = Settings { perf_event_paranoid: 1, kptr_restrict: 0 };
    let machine = Machine::take()?;
    let script = |user: User, flags: &str, status: i32, after: Settings| {
        let script = user.program("/opt/jvmprof/bin/setup-kernel.sh").args(flags.split_whitespace());
        let (run, settings) = (script.spawn()?.wait()?, machine.settings()?);
        ensure!(run.status.code() == Some(status) && settings == after, "{settings:?} after {run}");
        Ok(run)
    };
    // A boot starts from the kernel's own values, and then applies the files.
    let after_boot = || {
        machine.set(TIGHT)?;
        Program::new("sysctl").arg("--system").run()?;
        machine.settings()
    };

    machine.set(TIGHT)?;
    script(User::Ordinary, "--check", 1, TIGHT)?;
    let refused = script(User::Ordinary, "", 1, TIGHT)?;
    ensure!(refused.stderr.contains("run this as root"), "{refused}");
    script(User::Root, "", 0, LOOSE)?;
    script(User::Ordinary, "--check", 0, LOOSE)?;
    ordinary_user_gets(Engine::NamedKernelStacks)?;
    script(User::Root, "--revert", 0, TIGHT)?;

    script(User::Root, "--persist", 0, LOOSE)?;
    ensure!(after_boot()? == LOOSE, "{CONF} is not applied");
    script(User::Root, "--revert", 0, TIGHT)?;
    ensure!(!Path::new(CONF).exists() && !Path::new("/var/lib/jvmprof").exists(), "files are left");
    ensure!(after_boot()? == TIGHT, "the settings outlast --revert");
    Ok(())
}
