//! Opens outputs here, with the caller's rights, for the agent to write through their descriptors.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jvmprof_control::MOST_FILES;
use jvmprof_options::Options;
use nix::fcntl::readlinkat;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use nix::unistd::geteuid;

use crate::console;
use crate::target::{Process, path_of};

const MOST_LINKS: usize = 40;

struct Output {
    path: PathBuf,
    file: File,
    /// What the agent gets in place of a terminal, pipe or device: it could do more with those than write.
    spool: Option<File>,
    /// Where we made the file, if it was not there before.
    created: Option<(File, PathBuf)>,
}

pub struct OutputFiles {
    stdout: File,
    outputs: Vec<Output>,
}

fn spool() -> Result<File> {
    Ok(memfd_create("jvmprof", MFdFlags::MFD_CLOEXEC).context("cannot make a buffer for the output")?.into())
}

fn handle(path: &Path, flags: i32) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | flags).open(path)
}

/// Walks `path` and returns the last folder and the name in it, which is no link but for those of `/proc`.
/// With `wary`, only links of our own and of root's are followed: others may have been planted.
fn locate(mut folder: File, path: &Path, wary: bool, links: &mut usize) -> Result<(File, PathBuf)> {
    let mut name = PathBuf::from(".");
    for component in path.components() {
        folder = handle(&path_of(&folder).join(&name), libc::O_DIRECTORY | follow_flag(&folder))?;
        if component == Component::RootDir {
            (folder, name) = (handle("/".as_ref(), 0)?, ".".into());
            continue;
        }
        name = component.as_os_str().into();
        let entry = handle(&path_of(&folder).join(&name), libc::O_NOFOLLOW)
            .and_then(|entry| Ok((entry.metadata()?, entry)));
        if let Some((metadata, link)) =
            entry.ok().filter(|(metadata, _)| metadata.is_symlink() && follow_flag(&folder) != 0)
        {
            *links += 1;
            ensure!(*links <= MOST_LINKS, "too many links");
            let is_trusted = !wary || [0, geteuid().as_raw()].contains(&metadata.uid());
            ensure!(
                is_trusted,
                "{} is a link that another user (uid {}) has made",
                name.display(),
                metadata.uid()
            );
            (folder, name) = locate(folder, readlinkat(&link, OsStr::new(""))?.as_ref(), wary, links)?;
        }
    }
    Ok((folder, name))
}

/// Only the kernel can follow the links in `/proc`, to which `/dev/stdout` leads.
fn follow_flag(folder: &File) -> i32 {
    if fstatfs(folder).is_ok_and(|system| system.filesystem_type() == PROC_SUPER_MAGIC) {
        0
    } else {
        libc::O_NOFOLLOW
    }
}

impl Output {
    fn open(path: PathBuf, wary: bool) -> Result<Self> {
        let (folder, name) = locate(handle(".".as_ref(), 0)?, &path, wary, &mut 0)?;
        let (entry, flag) = (path_of(&folder).join(&name), follow_flag(&folder));
        let (file, created, is_stream) = match handle(&entry, flag) {
            Ok(existing) => {
                let metadata = existing.metadata()?;
                let is_foreign = ![0, geteuid().as_raw()].contains(&metadata.uid());
                ensure!(
                    !wary || metadata.nlink() <= 1 || metadata.is_dir(),
                    "it is a hard link to another file"
                );
                ensure!(
                    !wary || !is_foreign || flag == 0,
                    "it belongs to another user (uid {})",
                    metadata.uid()
                );
                let is_stream = !metadata.is_file() || flag == 0;
                (
                    File::options()
                        .read(!is_stream)
                        .write(true)
                        .append(is_stream)
                        .open(path_of(&existing))?,
                    None,
                    is_stream,
                )
            }
            Err(_) => (
                File::options().read(true).write(true).create_new(true).open(&entry)?,
                Some((folder, name)),
                false,
            ),
        };
        Ok(Self { path, file, spool: is_stream.then(spool).transpose()?, created })
    }
}

impl OutputFiles {
    /// `sequence` is what `%n` stands for.
    pub fn open(options: &Options, target: &Process, sequence: usize) -> Result<Self> {
        ensure!(options.files.len() <= MOST_FILES, "at most {MOST_FILES} files can be written at once");
        let mut files = Self { stdout: spool()?, outputs: Vec::new() };
        for name in &options.files {
            let path = name.expand(target.pid as u32, sequence).map_err(|problem| anyhow!(problem))?;
            let output = Output::open(path.clone(), target.uid != geteuid().as_raw());
            files.outputs.push(output.map_err(|error| {
                anyhow!("cannot open {}: {error}; choose another path with -f", path.display())
            })?);
        }
        Ok(files)
    }

    /// Fails if some output can be filled only while we are here.
    pub fn require_regular_files(&self) -> Result<()> {
        match self.outputs.iter().find(|output| output.spool.is_some()) {
            Some(output) => bail!("{} is not a regular file; name it at stop instead", output.path.display()),
            None => Ok(()),
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.path.display().to_string()).collect()
    }

    pub fn for_agent(&self) -> Vec<&File> {
        let outputs = self.outputs.iter().map(|output| output.spool.as_ref().unwrap_or(&output.file));
        [&self.stdout].into_iter().chain(outputs).collect()
    }

    /// Leaves the files in place even if they are still empty.
    pub fn keep(&mut self) {
        self.outputs.iter_mut().for_each(|output| output.created = None);
    }

    /// Passes on what the agent has written for standard output, and for other streams.
    pub fn deliver(&mut self) -> Result<()> {
        for output in &mut self.outputs {
            if let Some(mut spool) = output.spool.as_ref() {
                let copied = spool
                    .rewind()
                    .and_then(|()| console::copy(BufReader::new(spool), output.file.try_clone()?));
                copied.with_context(|| format!("cannot write {}", output.path.display()))?;
            }
        }
        self.stdout.rewind()?;
        console::print_from(BufReader::new(&self.stdout)).map(drop)
    }
}

/// Removes the files that we made for a request that came to nothing.
impl Drop for OutputFiles {
    fn drop(&mut self) {
        for output in &self.outputs {
            if let Some((folder, name)) =
                output.created.as_ref().filter(|_| output.file.metadata().is_ok_and(|file| file.len() == 0))
            {
                _ = fs::remove_file(path_of(folder).join(name));
            }
        }
    }
}
