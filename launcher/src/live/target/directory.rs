//! Directories in the target's file system. No symbolic link there can lead out of it, and none is followed to a file.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Result;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, fstatvfs};

use super::Process;

pub struct Directory(pub File);

/// A path to the file that `file` is open on, whatever has been renamed since.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

const DIRECTORY_FLAGS: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY).union(OFlag::O_CLOEXEC);

impl Directory {
    pub fn root_of(process: &Process) -> Result<Self> {
        let root = File::options().read(true).custom_flags(libc::O_PATH).open(process.entry("root"));
        root.map(Self).map_err(|error| process.explain(error))
    }

    /// Resolves `path` as a process would whose root is this directory.
    pub fn resolve(&self, path: &str) -> io::Result<Self> {
        let how = OpenHow::new()
            .flags(DIRECTORY_FLAGS)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS);
        match openat2(&self.0, path, how) {
            // Before Linux 5.6, or under an older seccomp profile, no link is followed at all.
            Err(nix::Error::ENOSYS | nix::Error::EPERM) => {
                path.split('/').skip(1).try_fold(Self(self.0.try_clone()?), |folder, name| folder.child(name))
            }
            outcome => Ok(Self(outcome?.into())),
        }
    }

    pub fn child(&self, name: &str) -> io::Result<Self> {
        self.open(name, DIRECTORY_FLAGS, 0).map(Self)
    }

    /// Opens an entry, unless it is a link. With `O_PATH` a link is opened as itself.
    pub fn open(&self, name: impl AsRef<OsStr>, flags: OFlag, mode: u32) -> io::Result<File> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let fd: OwnedFd = openat(&self.0, name.as_ref(), flags, Mode::from_bits_truncate(mode))?;
        Ok(fd.into())
    }

    /// Returns an `O_PATH` handle and the metadata of an entry, without opening the file itself, which could be a pipe
    /// or a device.
    pub fn inspect(&self, name: impl AsRef<OsStr>) -> io::Result<(File, Metadata)> {
        let handle = self.open(name, OFlag::O_PATH, 0)?;
        handle.metadata().map(|metadata| (handle, metadata))
    }

    /// A path to an entry, for calls that do not follow a link in the last component.
    pub fn path(&self, name: &str) -> PathBuf {
        path_of(&self.0).join(name)
    }

    pub fn is_mounted(&self, how: FsFlags) -> bool {
        fstatvfs(&self.0).is_ok_and(|mount| mount.flags().contains(how))
    }
}
