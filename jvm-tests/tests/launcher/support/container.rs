//! A JVM with mount, pid and network namespaces of its own, and a root that holds little but the JDK.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jvm_tests::{Jdk, Jvm, compile};

use super::{Target, as_plain_user};

/// Its arguments are the commands to run in the new root, the folders to share, `--`, and the JVM's command.
const BUILD_ROOT: &str = r#"
    set -e; umask 022
    prepare=$1; shift
    mkdir root; mount -t tmpfs -o mode=755 none root; cd root
    mkdir -p proc old work tmp var/tmp dev/shm
    for place in tmp var/tmp dev/shm; do mount -t tmpfs none $place; done
    for top in bin sbin lib lib64 usr etc; do
        if [ -L /$top ]; then cp -P /$top .; elif [ -d /$top ]; then mkdir $top; mount -o bind,ro /$top $top; fi
    done
    for device in null random urandom zero; do touch dev/$device; mount --bind /dev/$device dev/$device; done
    while [ "$1" != -- ]; do mkdir -p ".$1"; mount -o bind,ro "$1" ".$1"; shift; done; shift
    mount -t proc proc proc
    PATH=$PATH:/usr/sbin:/sbin pivot_root . old; umount -l /old; cd /work
    eval "$prepare"
    exec "$@"
"#;

#[must_use]
pub struct Container {
    jdk: &'static Jdk,
    prepare: String,
    shared: Vec<PathBuf>,
    inner: Vec<String>,
}

impl Container {
    pub fn new() -> Self {
        Self::on(Jdk::newest())
    }

    pub fn on(jdk: &'static Jdk) -> Self {
        Self { jdk, prepare: String::new(), shared: Vec::new(), inner: Vec::new() }
    }

    /// Shell commands for its root to run first.
    pub fn prepare(self, commands: &str) -> Self {
        Self { prepare: commands.into(), ..self }
    }

    /// Shows it a folder of ours, read-only and under the same name.
    pub fn share(mut self, folder: &Path) -> Self {
        self.shared.push(folder.into());
        self
    }

    pub fn user(self, uid: u32) -> Self {
        Self { inner: as_plain_user(uid), ..self }
    }

    /// As a container that `uid` has started without root: that is `inside` in a user namespace.
    pub fn rootless(self, uid: u32, inside: u32) -> Self {
        let unshare = format!("unshare --user --net --map-user={inside} --map-group={inside}");
        let mut container = self.user(uid);
        container.inner.extend(unshare.split(' ').map(String::from));
        container
    }

    pub fn start(self, jvm: Jvm) -> Result<Target> {
        // A JDK from conda keeps the libraries that it needs two folders up.
        let home = &self.jdk.home;
        let prefix = home.ancestors().nth(if home.ends_with("lib/jvm") { 2 } else { 0 }).unwrap_or(home);
        let jvm = jvm
            .under("unshare --mount --pid --net --fork --kill-child sh -c".split(' '))
            .under([BUILD_ROOT, "sh", &self.prepare])
            .under([prefix, &compile::workloads()?])
            .under(&self.shared)
            .under(["--"])
            .under(&self.inner);
        let target = Target::start(jvm)?;
        let is_child = |pid: &u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status.contains(&format!("\nPPid:\t{}\n", target.pid))
        };
        let mut pids =
            fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(Target { pid: pids.find(is_child).context("the container has no process")?, ..target })
    }
}
