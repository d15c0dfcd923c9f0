//! A temporary folder in a JVM's file system that only the JVM's user can enter.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;

use anyhow::Result;

use super::{AsUser, Directory, Process};

/// The folder holds one file, and perhaps parts of it whose names start alike. All are removed on drop.
pub struct PrivateFolder<'a> {
    process: &'a Process,
    parent: Directory,
    name: String,
    file_name: &'static str,
    /// The file's path in the JVM's file system.
    pub file_path: String,
}

impl<'a> PrivateFolder<'a> {
    /// Makes the folder in `parent`, whose path in the JVM's file system is `parent_path`.
    pub fn create(
        process: &'a Process,
        parent: Directory,
        parent_path: &str,
        file_name: &'static str,
    ) -> Result<Self> {
        let _as_user = AsUser::of(process)?;
        let name = format!(".jvmprof-{:016x}", RandomState::new().hash_one(()));
        DirBuilder::new().mode(0o700).create(parent.path(&name))?;
        let file_path = format!("{}/{name}/{file_name}", parent_path.trim_end_matches('/'));
        Ok(Self { process, parent, name, file_name, file_path })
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
            for entry in fs::read_dir(folder.path(""))?.flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(self.file_name.as_bytes()) {
                    fs::remove_file(entry.path())?;
                }
            }
            fs::remove_dir(self.parent.path(&self.name))
        });
    }
}
