//! The guest, with jvmprof, a JDK and the workloads installed where any user can read them.

use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use anyhow::{Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, compile, paths};

pub const LAUNCHER: &str = "/opt/jvmprof/bin/jvmprof";
pub const AGENT: &str = "/opt/jvmprof/lib/libprofiler.so";
pub const JAVA: &str = "/opt/jdk/bin/java";
pub const CLASSES: &str = "/opt/classes";
/// A folder that every user can write to. Each test finds it empty.
pub const PROFILES: &str = "/srv/profiles";

const UID: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Root,
    /// A user without capabilities, who has subordinate ids for rootless containers.
    Ordinary,
}

impl User {
    pub fn program(self, program: impl AsRef<Path>) -> Program {
        let program = Program::new(program.as_ref());
        match self {
            Self::Root => program,
            Self::Ordinary => program
                .under(["setpriv", "--reuid=app", "--regid=app", "--clear-groups"])
                .env("HOME", "/home/app")
                .env("XDG_RUNTIME_DIR", format!("/run/user/{UID}")),
        }
    }

    pub fn jvmprof(self, line: &str) -> Program {
        self.program(LAUNCHER).args(line.split_whitespace())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub perf_event_paranoid: i32,
    pub kptr_restrict: i32,
}

impl Settings {
    /// What Debian's kernel boots with.
    pub const DEBIAN: Self = Self { perf_event_paranoid: 3, kptr_restrict: 0 };
}

/// The right to change the machine, which one test has at a time. It holds whether the installation is done.
pub struct Machine(MutexGuard<'static, bool>);

impl Machine {
    pub fn take() -> Result<Self> {
        static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
        ensure!(
            env::var_os("JVMPROF_GUEST").is_some_and(|value| value == "1"),
            "these tests change the machine, so they run only in a guest; use scripts/test-kernels.sh"
        );
        let mut machine = Self(IS_INSTALLED.lock().unwrap_or_else(PoisonError::into_inner));
        if !*machine.0 {
            install()?;
            *machine.0 = true;
        }
        for entry in fs::read_dir(PROFILES)? {
            fs::remove_file(entry?.path())?;
        }
        machine.set(Settings::DEBIAN).map(|()| machine)
    }

    pub fn set(&self, settings: Settings) -> Result<()> {
        fs::write("/proc/sys/kernel/perf_event_paranoid", settings.perf_event_paranoid.to_string())?;
        Ok(fs::write("/proc/sys/kernel/kptr_restrict", settings.kptr_restrict.to_string())?)
    }

    pub fn settings(&self) -> Result<Settings> {
        let read = |name| anyhow::Ok(fs::read_to_string(format!("/proc/sys/kernel/{name}"))?.trim().parse()?);
        Ok(Settings {
            perf_event_paranoid: read("perf_event_paranoid")?,
            kptr_restrict: read("kptr_restrict")?,
        })
    }
}

/// Copies a file, and makes the folders on the way to the copy.
pub fn install_file(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    run_tool(Command::new("install").arg("-D").arg(from.as_ref()).arg(to.as_ref())).map(drop)
}

fn install() -> Result<()> {
    install_file(paths::build().join("jvmprof"), LAUNCHER)?;
    install_file(paths::agent(), AGENT)?;
    install_file(paths::workspace().join("scripts/setup-kernel.sh"), "/opt/jvmprof/bin/setup-kernel.sh")?;
    for (from, to) in [(&Jdk::newest().home, "/opt/jdk"), (&compile::workloads()?, CLASSES)] {
        fs::create_dir_all(to)?;
        run_tool(Command::new("mount").arg("--bind").arg(from).arg(to))?;
    }
    fs::create_dir_all(PROFILES)?;
    fs::set_permissions(PROFILES, fs::Permissions::from_mode(0o777))?;

    for (file, line) in [
        ("/etc/passwd", format!("app:x:{UID}:{UID}::/home/app:/bin/sh\n")),
        ("/etc/group", format!("app:x:{UID}:\n")),
        ("/etc/subuid", "app:100000:65536\n".into()),
        ("/etc/subgid", "app:100000:65536\n".into()),
    ] {
        fs::write(file, fs::read_to_string(file).unwrap_or_default() + &line)?;
    }
    for folder in ["/home/app".into(), format!("/run/user/{UID}")] {
        fs::create_dir_all(&folder)?;
        chown(&folder, Some(UID), Some(UID))?;
    }
    Ok(())
}
