//! What several test modules share.

mod container;
#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../jvm/support/privileges.rs"]
pub mod privileges;
#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../jvm/support/procfs.rs"]
pub mod procfs;
mod target;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, tolerance};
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

pub fn says(run: &Finished, text: &str) -> bool {
    run.messages().iter().any(|message| message.contains(text))
}
