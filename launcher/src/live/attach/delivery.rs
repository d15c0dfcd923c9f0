//! Copies the agent to where a JVM can load it and no other user can replace it.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::OFlag;
use nix::sys::statvfs::FsFlags;

use crate::live::agent_file::{AGENT, AGENT_NAME};
use crate::live::target::{AsUser, Directory, PrivateFolder, Process};
use crate::live::trust;

const DELIVERY_DIRECTORIES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

fn executable_directory(process: &Process, root: &Directory, path: &str) -> Result<Directory> {
    let place = trust::follow(root, path.as_ref(), &[process.uid])?;
    ensure!(!place.is_mounted(FsFlags::ST_NOEXEC), "mounted noexec");
    Ok(place)
}

/// Fails unless the JVM can safely load the library that is at `path` in its file system.
pub fn check_library(process: &Process, path: &str) -> Result<()> {
    let root = Directory::root_of(process)?;
    let check = || {
        ensure!(path.starts_with('/'), "the path is not absolute");
        let _as_user = AsUser::of(process)?;
        executable_directory(process, &root, path).map(drop)
    };
    check().with_context(|| format!("cannot load {path} into JVM {}", process.pid))
}

/// A copy of the agent in a new, private directory of the JVM's user. Both are removed on drop, because a loaded
/// library no longer needs its file.
pub struct Delivery<'a>(PrivateFolder<'a>);

impl<'a> Delivery<'a> {
    pub fn to(process: &'a Process) -> Result<Self> {
        let root = Directory::root_of(process)?;
        let mut reasons = Vec::new();
        for place in DELIVERY_DIRECTORIES {
            match Self::at(process, &root, place) {
                Ok(delivery) => return Ok(delivery),
                Err(reason) => reasons.push(format!("{place}: {reason:#}")),
            }
        }
        bail!(
            "JVM {} has no folder from which it could load the agent ({}); put libprofiler.so in the JVM's file system, and give its path with --libpath",
            process.pid,
            reasons.join("; ")
        )
    }

    fn at(process: &'a Process, root: &Directory, path: &str) -> Result<Self> {
        let place = AsUser::of(process).and_then(|_as_user| executable_directory(process, root, path))?;
        let folder = PrivateFolder::create(process, place, path, AGENT_NAME)?;
        let flags = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY;
        folder.with(|folder| folder.open(AGENT_NAME, flags, 0o500)?.write_all(AGENT))?;
        Ok(Self(folder))
    }

    /// The path of the copy in the JVM's file system.
    pub fn path(&self) -> &str {
        &self.0.file_path
    }
}
