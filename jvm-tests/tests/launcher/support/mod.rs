//! What several test modules share.

mod container;
#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../jvm/support/privileges.rs"]
pub mod privileges;
#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../jvm/support/procfs.rs"]
pub mod procfs;
pub mod receiver;
mod target;

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jvm_tests::launcher::Program;
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, compile, paths, tolerance};
use tempfile::TempDir;

pub use container::Container;
pub use privileges::have_root;
pub use target::Target;

pub const MILLISECOND: Duration = Duration::from_millis(1);

/// Two users other than root. They need no entry in `/etc/passwd`.
pub const OWNER: u32 = 61_001;
pub const STRANGER: u32 = 61_002;

/// `Service.java`, on the JDK for behaviour that does not depend on the JDK.
pub fn service() -> Jvm {
    service_on(Jdk::newest())
}

pub fn service_on(jdk: &'static Jdk) -> Jvm {
    // Tests in the background inherit an ignored SIGQUIT, which would make a careless one look harmless.
    Jvm::new(jdk, "Service").under(["env", "--default-signal"]).flag("-XX:+UseSerialGC")
}

/// `Restless.java`, which does `what`.
pub fn restless(jdk: &'static Jdk, what: &str) -> Result<Jvm> {
    let jvm = Jvm::new(jdk, "Restless").flag(format!("-Dplugin={}", compile::native("plugin.c")?.display()));
    Ok(jvm.flags((jdk.version >= 24).then_some("--enable-native-access=ALL-UNNAMED")).arg(what))
}

/// The launcher on a terminal, whose keyboard is standard input and whose screen is standard output.
pub fn on_terminal(line: &str) -> Program {
    let command = format!(r#"stty cols 80 rows 24; exec "$LAUNCHER" {line}"#);
    let script =
        Program::new("script").args(["--quiet", "--return", "--flush", "--command", &command, "/dev/null"]);
    script.env("LAUNCHER", paths::build().join("jvmprof")).env("TERM", "xterm").env("SHELL", "/bin/sh")
}

/// A wrapper that runs a command as `uid`, with no privilege at all.
pub fn as_plain_user(uid: u32) -> Vec<String> {
    let line = format!("setpriv --reuid={uid} --regid={uid} --clear-groups --pdeathsig=keep");
    line.split(' ').map(String::from).collect()
}

/// The same, but able to read every file, because the checkout may be private to root.
pub fn as_user(uid: u32) -> Vec<String> {
    let reading =
        "--securebits=+no_setuid_fixup --inh-caps=-all,+dac_read_search --ambient-caps=+dac_read_search";
    as_plain_user(uid).into_iter().chain(reading.split(' ').map(String::from)).collect()
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}

pub fn folder_of(uid: u32, mode: u32) -> Result<TempDir> {
    let folder = TempDir::new()?;
    chown(&folder, Some(uid), Some(uid))?;
    set_mode(folder.path(), mode).map(|()| folder)
}

pub fn read_collapsed(path: &Path) -> Result<Collapsed> {
    Collapsed::parse(&fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?)
}

/// Checks that a method of `Service` has the samples of `burned`, at one each [`MILLISECOND`].
pub fn has_turn(profile: &Collapsed, method: &str, burned: Duration) -> Result<()> {
    let count = profile.count(|line| line.has("Service.serve") && line.has(&format!("Service.{method}")));
    tolerance::due_samples(count, burned, MILLISECOND).with_context(|| format!("in {method}\n{profile}"))
}

/// The files in `folder` whose names end so, in the order of their names.
pub fn files_in(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    files.retain(|path| path.to_string_lossy().ends_with(ending));
    files.sort();
    Ok(files)
}

/// One of the agent's counters, without its prefix.
pub fn metric(target: &Target, name: &str) -> Result<u64> {
    let run = target.jvmprof("metrics").run()?;
    let value = run.stdout.lines().find_map(|line| line.strip_prefix(&format!("jvmprof_{name} ")));
    Ok(value.with_context(|| format!("no {name} in {run}"))?.parse()?)
}

/// Asks again and again, until the answer is yes or the JVM's time is over.
pub fn until(target: &mut Target, mut condition: impl FnMut(&Target) -> Result<bool>) -> Result<()> {
    while !condition(target)? {
        let mut looks = 0..20;
        target.jvm.wait_until(|_| Ok(looks.next().is_none()))?;
    }
    Ok(())
}

pub fn says(run: &Finished, text: &str) -> bool {
    run.messages().iter().any(|message| message.contains(text))
}

/// How many connections a mock has had, and how many bytes have come over them.
pub fn visits(mock: &UnixListener) -> Result<(usize, usize)> {
    mock.set_nonblocking(true)?;
    let (mut connections, mut bytes) = (0, Vec::new());
    loop {
        match mock.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok((connections, bytes.len())),
            accepted => _ = accepted?.0.read_to_end(&mut bytes)?,
        }
        connections += 1;
    }
}
