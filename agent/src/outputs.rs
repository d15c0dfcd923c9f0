//! Opening output files, and writing a profile to them.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use jvmprof_analysis::Profile;
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Action, FileName, Format, Options, Shape};
use jvmprof_recording::Recording;
use jvmprof_sampler::clock;
use jvmprof_views as views;
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::log;

pub struct Output {
    /// What messages call it.
    pub name: String,
    pub format: Format,
    pub file: File,
    /// Whether it is the standard output of whoever gave the command.
    pub is_console: bool,
    /// Whether what it holds must stay, as when others write to it as well.
    is_stream: bool,
    /// Whether another JVM had the name first.
    is_latecomer: bool,
}

static SEQUENCE: AtomicUsize = AtomicUsize::new(0);

/// What `%n` stands for in the next run, or the next period of one.
pub fn sequence() -> usize {
    SEQUENCE.load(Ordering::Relaxed)
}

pub fn advance_sequence() {
    SEQUENCE.fetch_add(1, Ordering::Relaxed);
}

/// What tells a file from all others.
pub fn identity(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Opens the outputs that `options` name, with the JVM's own rights.
pub fn open_all(
    options: &Options,
    console: &dyn Fn(Format) -> Result<Output>,
    under_run: bool,
) -> Result<Vec<Output>> {
    let starts = matches!(options.action, Some(Action::Start | Action::Resume));
    let sequence = sequence().saturating_sub(usize::from(!starts));
    let mut targets = if options.action.is_some() { options.targets()? } else { Vec::new() };
    // IntelliJ IDEA passes all the options of a run with `version`.
    targets.retain(|to| {
        to.format != Format::Jfr || starts || matches!(options.action, Some(Action::Stop | Action::Dump))
    });
    let outputs = targets.iter().map(|target| match &target.file {
        Some(name) if starts => Output::open(name, target.format, sequence)?.claim(under_run),
        Some(name) => Output::open(name, target.format, sequence),
        None => console(target.format),
    });
    outputs.collect()
}

/// `option` is the one that named the file.
pub fn open(path: &Path, option: &str, how: &mut OpenOptions) -> Result<File> {
    // A pipe without a reader must not hold up the JVM's start.
    let file = how.custom_flags(libc::O_NONBLOCK).open(path).map_err(|error| {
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

/// `out.jfr` becomes `out.1234.jfr`.
fn with_number(path: &Path, number: impl ToString) -> PathBuf {
    let mut extension = std::ffi::OsString::from(number.to_string());
    path.extension().inspect(|original| extension.extend([".".as_ref(), *original]));
    path.with_extension(extension)
}

impl Output {
    pub fn file(name: String, file: File, format: Format) -> Self {
        Self { name, format, file, is_console: false, is_stream: false, is_latecomer: false }
    }

    pub fn console(stream: &impl AsFd, format: Format) -> Result<Self> {
        let file = stream.as_fd().try_clone_to_owned().context("cannot use standard output")?.into();
        Ok(Self { is_console: true, is_stream: true, ..Self::file("standard output".into(), file, format) })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let file = self.file.try_clone().with_context(|| format!("cannot use {}", self.name))?;
        Ok(Self { name: self.name.clone(), file, ..*self })
    }

    pub fn is_own_file(&self) -> bool {
        !self.is_stream && self.file.metadata().is_ok_and(|file| file.is_file())
    }

    /// The file for the period after this one's.
    pub fn successor(&self, name: &FileName, sequence: usize) -> Result<Self> {
        let mut path = name.expand(std::process::id(), sequence).map_err(|problem| anyhow!(problem))?;
        if self.is_latecomer {
            path = with_number(&path, std::process::id());
        }
        // Periods may be shorter than a second, and clocks are set back.
        if name.has_time() && path.exists() {
            path = with_number(&path, sequence);
        }
        let next = Self { is_latecomer: self.is_latecomer, ..Self::at(&path, self.format)? };
        if next.identity() == self.identity() {
            Ok(Self { is_stream: next.is_stream, ..self.try_clone()? })
        } else {
            next.claim(false)
        }
    }

    /// Opens a file by its name. What it holds stays until there is something to replace it with.
    fn open(name: &FileName, format: Format, sequence: usize) -> Result<Self> {
        Self::at(&name.expand(std::process::id(), sequence).map_err(|problem| anyhow!(problem))?, format)
    }

    fn at(path: &Path, format: Format) -> Result<Self> {
        // /dev/stdout may lead to a file that holds the application's own output.
        let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|stream| path.starts_with(stream));
        let is_jfr = format == Format::Jfr;
        let file = open(
            path,
            "file",
            File::options().create(true).write(true).read(is_jfr).append(is_stream && !is_jfr),
        )?;
        Ok(Self { is_stream, ..Self::file(path.display().to_string(), file, format) })
    }

    /// Takes the file for a whole run. Child JVMs inherit options, and two in one file would ruin it, so a
    /// latecomer gets a name with its pid in it. With `unless_empty`, so does one that finds it written.
    fn claim(self, unless_empty: bool) -> Result<Self> {
        let metadata = self.file.metadata()?;
        let is_taken = || !jvmprof_control::claim(&self.file);
        if self.is_stream || !metadata.is_file() || !(is_taken() || unless_empty && metadata.len() > 0) {
            return Ok(self);
        }
        let own = Self::at(&with_number(self.name.as_ref(), std::process::id()), self.format)?;
        let text = format!("another profile is using {}, so this JVM writes {}", self.name, own.name);
        log::write(&Message { severity: Severity::Warning, text });
        Ok(Self { is_latecomer: true, ..own })
    }

    pub fn identity(&self) -> Option<(u64, u64)> {
        identity(&self.file)
    }

    /// Has the next recording follow the one that the file holds.
    pub fn continue_recording(&mut self) -> Result<()> {
        self.is_stream = true;
        // The JDK lets a constant keep its meaning from the chunk before, and a recording numbers its own from
        // the start. So an empty chunk goes between the two.
        let separate = || Recording::start(self.file.try_clone()?, Default::default(), clock::now());
        separate().map(drop).with_context(|| format!("cannot write {}", self.name))
    }

    /// The file, emptied if it is one that can be.
    pub fn emptied(&self) -> io::Result<&File> {
        let mut file = &self.file;
        if !self.is_stream && file.metadata()?.is_file() {
            file.set_len(0)?;
            file.rewind()?;
        }
        Ok(file)
    }

    pub fn write(&self, profile: &Profile, shape: &Shape) -> Result<()> {
        let write = || views::write_file(profile, self.format, shape.into(), &self.name, self.emptied()?);
        write().with_context(|| format!("cannot write {}", self.name))
    }
}
