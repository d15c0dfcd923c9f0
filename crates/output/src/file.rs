//! Opening an output file, and writing a report to it.

use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow};
use jvmprof_analysis::Profile;
use jvmprof_control::{Message, Severity};
use jvmprof_options::{FileName, Format, ViewOptions};
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::host::{Host, catch_panic};

/// A file's device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl From<&Metadata> for FileId {
    fn from(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

/// An open file, and the format that is to be written to it.
#[derive(Clone)]
pub struct OutputFile {
    /// What messages call the file. For a file that the JVM has opened, it is the path.
    pub name: String,
    pub format: Format,
    pub id: FileId,
    pub(crate) file: Arc<File>,
    /// Whether it is the standard output of whoever gave the command.
    pub is_console: bool,
    /// Whether it is a regular file that writing may truncate. Others may be writing to any other kind.
    pub(crate) is_replaceable: bool,
    /// Set if the options' name was taken by another JVM, so that this JVM adds its pid to every name.
    pub(crate) has_pid_suffix: bool,
    /// The pattern that the name was made from, if the JVM has opened the file.
    pub(crate) pattern: Option<FileName>,
}

/// Opens a path without waiting for a pipe's reader. `option` is the option that named the path.
pub fn open_without_blocking(path: &Path, option: &str, how: &mut OpenOptions) -> Result<File> {
    let file = how.custom_flags(OFlag::O_NONBLOCK.bits()).open(path).map_err(|error| {
        let user = nix::unistd::geteuid();
        anyhow!(
            "cannot open {}: {error} (the JVM runs as uid {user}); choose another path with {option}=",
            path.display()
        )
    })?;
    let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
    fcntl(&file, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(file)
}

/// Turns `out.jfr` into `out.1234.jfr`.
fn with_number(path: &Path, number: impl ToString) -> PathBuf {
    let mut extension = OsString::from(number.to_string());
    path.extension().inspect(|original| extension.extend([".".as_ref(), *original]));
    path.with_extension(extension)
}

impl OutputFile {
    /// Wraps a file that is already open.
    pub fn new(name: String, file: File, format: Format) -> Result<Self> {
        let metadata = file.metadata().with_context(|| format!("cannot use {name}"))?;
        let (id, is_replaceable, file) = (FileId::from(&metadata), metadata.is_file(), Arc::new(file));
        Ok(Self {
            name,
            format,
            id,
            file,
            is_console: false,
            is_replaceable,
            has_pid_suffix: false,
            pattern: None,
        })
    }

    pub fn console(stream: &impl AsFd, format: Format) -> Result<Self> {
        let file = stream.as_fd().try_clone_to_owned().context("cannot use standard output")?.into();
        Ok(Self {
            is_console: true,
            is_replaceable: false,
            ..Self::new("standard output".into(), file, format)?
        })
    }

    /// Opens a file with the JVM's own rights. Its contents stay until there is something to replace them with.
    pub fn open(host: &dyn Host, pattern: &FileName, format: Format, sequence: usize) -> Result<Self> {
        let path = pattern.expand(std::process::id(), sequence).map_err(Error::msg)?;
        Ok(Self { pattern: Some(pattern.clone()), ..Self::open_path(host, &path, format)? })
    }

    /// Opens a file that does not exist yet. If the pattern's name is taken, the name gets a number.
    pub(crate) fn open_new(
        host: &dyn Host,
        pattern: &FileName,
        format: Format,
        sequence: usize,
    ) -> Result<Self> {
        let first = std::path::absolute(pattern.expand(std::process::id(), sequence).map_err(Error::msg)?)?;
        let numbered = (1u64..).map(|number| with_number(&first, number));
        let free = [first.clone()].into_iter().chain(numbered).find(|path| path.symlink_metadata().is_err());
        Self::open_path(host, &free.unwrap_or(first.clone()), format)?.claim(host, true)
    }

    fn open_path(host: &dyn Host, path: &Path, format: Format) -> Result<Self> {
        let name = path.display().to_string();
        host.before_io(&name).with_context(|| format!("cannot open {name}"))?;
        // /dev/stdout may lead to a file that holds the application's own output.
        let streams = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        let (is_stream, is_jfr) =
            (streams.iter().any(|stream| path.starts_with(stream)), format == Format::Jfr);
        let mut how = File::options();
        how.create(true).write(true).read(is_jfr).append(is_stream && !is_jfr);
        let output = Self::new(name, open_without_blocking(path, "file", &mut how)?, format)?;
        Ok(Self { is_replaceable: output.is_replaceable && !is_stream, ..output })
    }

    /// Locks the file for a whole run. Child JVMs inherit options, and two JVMs would ruin one file, so the later JVM
    /// gets a name with its pid in it. With `must_be_empty`, so does a JVM that finds the file already written.
    pub fn claim(self, host: &dyn Host, must_be_empty: bool) -> Result<Self> {
        let is_taken = || !jvmprof_control::claim(&self.file);
        if !self.is_replaceable || !(is_taken() || must_be_empty && self.file.metadata()?.len() > 0) {
            return Ok(self);
        }
        let own = Self::open_path(host, &with_number(self.name.as_ref(), std::process::id()), self.format)?;
        jvmprof_control::claim(&own.file);
        let text = format!("another profile is using {}, so this JVM writes {}", self.name, own.name);
        host.log(&Message { severity: Severity::Warning, text });
        Ok(Self { has_pid_suffix: true, pattern: self.pattern, ..own })
    }

    /// Opens the file for the period with this sequence number. An output without a pattern stays as it is.
    pub(crate) fn successor(&self, host: &dyn Host, sequence: usize) -> Result<Self> {
        let Some(pattern) = &self.pattern else { return Ok(self.clone()) };
        let mut path = pattern.expand(std::process::id(), sequence).map_err(Error::msg)?;
        if self.has_pid_suffix {
            path = with_number(&path, std::process::id());
        }
        // Periods may be shorter than a second, and clocks are set back.
        if pattern.has_time() && path.exists() {
            path = with_number(&path, sequence);
        }
        let next = Self::open_path(host, &path, self.format)?;
        let next = Self { has_pid_suffix: self.has_pid_suffix, pattern: self.pattern.clone(), ..next };
        if next.id == self.id {
            Ok(Self { file: self.file.clone(), ..next })
        } else {
            next.claim(host, false)
        }
    }

    /// Whether writing to one of these files would overwrite this output.
    pub(crate) fn is_among(&self, files: &[FileId]) -> bool {
        self.is_replaceable && files.contains(&self.id)
    }

    /// Runs `write` on the file, after truncating the file if it is replaceable. A panic becomes an error.
    pub(crate) fn replace<R>(
        &self,
        host: &dyn Host,
        write: impl FnOnce(&File) -> io::Result<R>,
    ) -> Result<R> {
        let replace = || {
            host.before_io(&self.name)?;
            let mut file = &*self.file;
            if self.is_replaceable {
                file.set_len(0)?;
                file.rewind()?;
            }
            Ok(write(file)?)
        };
        catch_panic(replace).with_context(|| format!("cannot write {}", self.name))
    }

    pub(crate) fn write_report(
        &self,
        host: &dyn Host,
        profile: &Profile,
        view_options: &ViewOptions,
    ) -> Result<()> {
        self.replace(host, |file| {
            jvmprof_views::write_file(profile, self.format, view_options.into(), &self.name, file)
        })
    }
}
