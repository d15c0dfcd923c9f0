//! Opens a path for writing, without letting another user redirect it to a different file.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use nix::fcntl::readlinkat;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use nix::unistd::geteuid;

use crate::live::target::path_of;
use crate::live::trust::MAX_LINKS;

/// A directory entry.
pub struct Entry {
    folder: File,
    name: PathBuf,
}

pub struct Opened {
    pub file: File,
    /// Whether the file is a terminal, a pipe, a device, or one of the launcher's own descriptors.
    pub is_stream: bool,
    /// The file's directory entry, if the file was created just now.
    pub created: Option<Entry>,
}

fn handle(path: &Path, flags: i32) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | flags).open(path)
}

impl Entry {
    fn path(&self) -> PathBuf {
        path_of(&self.folder).join(&self.name)
    }

    /// Only the kernel can follow the links in `/proc`, to which `/dev/stdout` leads.
    fn is_in_proc(&self) -> bool {
        fstatfs(&self.folder).is_ok_and(|system| system.filesystem_type() == PROC_SUPER_MAGIC)
    }

    fn handle(&self, flags: i32) -> io::Result<File> {
        handle(&self.path(), if self.is_in_proc() { flags } else { flags | libc::O_NOFOLLOW })
    }

    /// Whether another user may have planted this entry. In a world-writable directory that is always suspected, as
    /// with the kernel's `fs.protected_symlinks`.
    fn is_untrusted(&self, found: &Metadata, distrust_others: bool) -> io::Result<bool> {
        let is_foreign = ![0, geteuid().as_raw()].contains(&found.uid()) && !self.is_in_proc();
        let folder = self.folder.metadata()?;
        Ok(is_foreign
            && (distrust_others || folder.mode() & libc::S_IWOTH != 0 && folder.uid() != found.uid()))
    }

    /// Resolves `path`, following only the links that no other user can have planted.
    fn walk(mut self, path: &Path, distrust_others: bool, links: &mut usize) -> Result<Self> {
        for component in path.components() {
            if component == Component::RootDir {
                self = Self { folder: handle("/".as_ref(), 0)?, name: ".".into() };
                continue;
            }
            self = Self { folder: self.handle(libc::O_DIRECTORY)?, name: component.as_os_str().into() };
            let found = self.handle(0).and_then(|found| Ok((found.metadata()?, found)));
            if let Some((metadata, link)) = found.ok().filter(|(metadata, _)| metadata.is_symlink()) {
                *links += 1;
                ensure!(*links <= MAX_LINKS, "too many links");
                ensure!(
                    !self.is_untrusted(&metadata, distrust_others)?,
                    "{} is a link that another user (uid {}) has made",
                    self.name.display(),
                    metadata.uid()
                );
                let target = readlinkat(&link, OsStr::new(""))?;
                self = Self { name: ".".into(), ..self }.walk(target.as_ref(), distrust_others, links)?;
            }
        }
        Ok(self)
    }

    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(self.path())
    }
}

/// Opens or creates a file without truncating it. With `distrust_others`, no file or link of another user is accepted.
pub fn open(path: &Path, distrust_others: bool, readable: bool) -> Result<Opened> {
    let entry =
        Entry { folder: handle(".".as_ref(), 0)?, name: ".".into() }.walk(path, distrust_others, &mut 0)?;
    let existing = match entry.handle(0) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            ensure!(!path.as_os_str().as_encoded_bytes().ends_with(b"/"), "it names a folder");
            let file = File::options().read(readable).write(true).create_new(true).open(entry.path())?;
            return Ok(Opened { file, is_stream: false, created: Some(entry) });
        }
        existing => existing?,
    };
    let metadata = existing.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder");
    ensure!(!distrust_others || metadata.nlink() <= 1, "it is a hard link to another file");
    ensure!(
        !entry.is_untrusted(&metadata, distrust_others)?,
        "it belongs to another user (uid {})",
        metadata.uid()
    );
    let is_stream = !metadata.is_file() || entry.is_in_proc();
    let mut how = File::options();
    let file = how.read(readable && !is_stream).write(true).append(is_stream).open(path_of(&existing))?;
    Ok(Opened { file, is_stream, created: None })
}
