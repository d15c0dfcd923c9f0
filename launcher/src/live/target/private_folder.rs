//! A temporary folder in a JVM's file system that only the JVM's user can enter.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;

use anyhow::Result;

use super::{AsUser, Directory, Process};

/// The folder and its files are removed on drop.
pub struct PrivateFolder<'a> {
    process: &'a Process,
    parent: Directory,
    name: String,
    /// The folder's path in the JVM's file system.
    pub path: String,
}

impl<'a> PrivateFolder<'a> {
    /// Makes the folder in `parent`, whose path in the JVM's file system is `parent_path`.
    pub fn create(process: &'a Process, parent: Directory, parent_path: &str) -> Result<Self> {
        let _as_user = AsUser::of(process)?;
        let name = format!(".jvmprof-{:016x}", RandomState::new().hash_one(()));
        DirBuilder::new().mode(0o700).create(parent.path(&name))?;
        Ok(Self { process, parent, path: format!("{}/{name}", parent_path.trim_end_matches('/')), name })
    }

    /// Runs `work` on the folder, as the JVM's user.
    pub fn with<R>(&self, work: impl FnOnce(&Directory) -> io::Result<R>) -> Result<R> {
        let _as_user = AsUser::of(self.process)?;
        Ok(work(&self.parent.child(&self.name)?)?)
    }
}

impl Drop for PrivateFolder<'_> {
    fn drop(&mut self) {
        _ = self.with(|folder| {
            fs::read_dir(folder.path(""))?.try_for_each(|entry| fs::remove_file(entry?.path()))?;
            fs::remove_dir(self.parent.path(&self.name))
        });
    }
}
