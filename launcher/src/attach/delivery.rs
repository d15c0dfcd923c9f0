//! Putting the agent where a JVM can load it, and nobody else can replace it.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};

use anyhow::{Result, bail, ensure};
use nix::fcntl::OFlag;
use nix::sys::statvfs::FsFlags;

use crate::agent_file::{AGENT, AGENT_NAME, is_safe_folder};
use crate::target::{AsUser, Folder, Process};

const PLACES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A copy in a new, private folder of the JVM's user. Both go when this is dropped; a library that has been
/// loaded needs no file.
pub struct Delivery<'a> {
    process: &'a Process,
    place: Folder,
    name: String,
    path: String,
}

impl<'a> Delivery<'a> {
    pub fn to(process: &'a Process) -> Result<Self> {
        let root = Folder::root_of(process)?;
        let mut reasons = Vec::new();
        for place in PLACES {
            match Self::at(process, &root, place) {
                Ok(delivery) => return Ok(delivery),
                Err(reason) => reasons.push(format!("{place}: {reason:#}")),
            }
        }
        bail!(
            "JVM {} has no folder from which it could load the agent ({}); put libprofiler.so where it can, and name that with --libpath",
            process.pid,
            reasons.join("; ")
        )
    }

    fn at(process: &'a Process, root: &Folder, path: &str) -> Result<Self> {
        let as_user = AsUser::of(process)?;
        let place = root.resolve(path)?;
        ensure!(!place.is_mounted(FsFlags::ST_NOEXEC), "mounted noexec");
        // A container's root is whoever owns its `/`.
        let owners = [0, root.0.metadata()?.uid(), process.uid];
        for folder in std::path::Path::new(path).ancestors().filter_map(|folder| folder.to_str()) {
            ensure!(
                is_safe_folder(&root.resolve(folder)?.0.metadata()?, &owners),
                "other users could replace files in {folder}"
            );
        }
        let name = format!(".jvmprof-{:016x}", RandomState::new().hash_one(()));
        DirBuilder::new().mode(0o700).create(place.path(&name))?;
        let file = place.child(&name).and_then(|folder| {
            folder.open(AGENT_NAME, OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY, 0o500)
        });
        let written = file.and_then(|mut file| file.write_all(AGENT));
        drop(as_user);
        let delivery = Self { process, place, path: format!("{path}/{name}/{AGENT_NAME}"), name };
        Ok(written.map(|()| delivery)?)
    }

    /// As the JVM sees it.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        if let Ok(_as_user) = AsUser::of(self.process) {
            _ = self.place.child(&self.name).and_then(|folder| fs::remove_file(folder.path(AGENT_NAME)));
            _ = fs::remove_dir(self.place.path(&self.name));
        }
    }
}
