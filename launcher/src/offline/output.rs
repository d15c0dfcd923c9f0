//! The destination of a result. A file is replaced only once the result has been written completely.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::console;

pub struct Output {
    path: PathBuf,
    /// The temporary file that replaces `path`, or `None` for standard output and for anything but a regular file.
    temporary: Option<NamedTempFile>,
}

impl Output {
    /// Prepares the output, so that a path that cannot be written fails before any input is read.
    pub fn open(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        Self::open_as(path, inputs, false)
    }

    /// As [`Self::open`]. With `is_private`, only the user can read the file.
    pub fn open_as(path: &Path, inputs: &[PathBuf], is_private: bool) -> Result<Self> {
        let open = || {
            let existing = fs::metadata(path).ok();
            if path == Path::new("-")
                || existing.as_ref().is_some_and(|file| !file.is_file())
                || path.starts_with("/dev/stdout")
            {
                return Ok(Self { path: path.into(), temporary: None });
            }
            let identity = |file: &fs::Metadata| (file.dev(), file.ino());
            let is_input = |input: &PathBuf| {
                fs::metadata(input)
                    .is_ok_and(|input| Some(identity(&input)) == existing.as_ref().map(identity))
            };
            ensure!(!inputs.iter().any(is_input), "it is also an input; choose another name for the output");
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let mode = existing.map_or(fs::Permissions::from_mode(0o666), |file| file.permissions());
            let mode = if is_private { fs::Permissions::from_mode(0o600) } else { mode };
            let temporary = tempfile::Builder::new()
                .prefix(".jvmprof-")
                .permissions(mode)
                .tempfile_in(path.parent().unwrap_or(&path));
            Ok(Self { temporary: Some(temporary.map_err(|error| io::Error::from(error.kind()))?), path })
        };
        open().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(
        self,
        work: impl FnOnce(&mut BufWriter<Box<dyn Write + '_>>) -> io::Result<()>,
    ) -> Result<ExitCode> {
        let run = |file: Box<dyn Write + '_>| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            work(&mut out).and_then(|()| out.flush())
        };
        let outcome = match self.temporary {
            Some(temporary) => run(Box::new(temporary.as_file()))
                .and_then(|()| Ok(temporary.persist(&self.path).map(drop)?)),
            None if self.path != Path::new("-") => {
                File::options().append(true).open(&self.path).and_then(|file| run(Box::new(file)))
            }
            None if io::stdout().is_terminal() => {
                let mut bytes = Vec::new();
                run(Box::new(&mut bytes)).and_then(|()| console::copy(&bytes[..], io::stdout()))
            }
            None => run(Box::new(io::stdout().lock())),
        };
        match outcome {
            // A broken pipe, as with `| head`, means that the reader has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<InputError>()) => {
                Err(anyhow::anyhow!("{error}"))
            }
            outcome => outcome
                .map(|()| ExitCode::SUCCESS)
                .with_context(|| format!("cannot write {}", self.path.display())),
        }
    }

    /// Like [`Self::write`], for work that reads while it writes. An error in reading is not reported as an error in
    /// writing.
    pub fn stream(self, work: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<ExitCode> {
        self.write(|out| {
            work(out).map_err(|error| match error.chain().count() {
                1 => error.downcast().unwrap_or_else(|error| io::Error::other(InputError(error))),
                _ => io::Error::other(InputError(error)),
            })
        })
    }
}

#[derive(Debug)]
struct InputError(anyhow::Error);

impl std::fmt::Display for InputError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:#}", self.0)
    }
}

impl std::error::Error for InputError {}
