//! Opens the output files with the caller's permissions, for the agent to write through their descriptors.

mod open;

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jvmprof_control::{self as control, MAX_FILES};
use jvmprof_options::{Action, Format, Options};
use nix::unistd::geteuid;

use crate::console;
use crate::live::target::Process;
use open::Entry;
pub use open::{Opened, open};

struct Output {
    path: PathBuf,
    file: File,
    /// The buffer that the agent gets instead of a terminal, pipe or device, with which it could do more than write.
    spool: Option<File>,
    /// Whether the file must be emptied first, because the agent could read its old contents and is not entitled to.
    must_be_emptied: bool,
    created: Option<Entry>,
}

pub struct OutputFiles {
    stdout: File,
    outputs: Vec<Output>,
}

fn spool() -> Result<File> {
    control::spool().context("cannot make a buffer for the output")
}

impl Output {
    fn open(path: PathBuf, format: Format, action: Option<Action>, distrust_others: bool) -> Result<Self> {
        let starts = matches!(action, Some(Action::Start | Action::Resume));
        // The agent reads a run's recording back when a later command asks for a copy.
        let readable = starts && format == Format::Jfr;
        let Opened { file, is_stream, created } = open(&path, distrust_others, readable)?;
        ensure!(is_stream || !starts || control::claim(&file), "another profile is being written to it");
        let must_be_emptied = distrust_others && readable && !is_stream && action == Some(Action::Start);
        Ok(Self { path, file, spool: is_stream.then(spool).transpose()?, must_be_emptied, created })
    }
}

impl OutputFiles {
    /// `sequence` is what `%n` stands for.
    pub fn open(options: &Options, target: &Process, sequence: usize) -> Result<Self> {
        ensure!(options.files.len() <= MAX_FILES, "at most {MAX_FILES} files can be written at once");
        let mut files = Self { stdout: spool()?, outputs: Vec::new() };
        if options.makes_own_files() && matches!(options.action, Some(Action::Start | Action::Resume)) {
            return Ok(files);
        }
        let distrust_others = target.uid != geteuid().as_raw() || !target.shares_namespace("mnt");
        for (name, format) in options.targets()?.into_iter().filter_map(|to| Some((to.file?, to.format))) {
            let path = name.expand(target.pid as u32, sequence).map_err(|problem| anyhow!(problem))?;
            files.outputs.push(Output::open(path.clone(), format, options.action, distrust_others).map_err(
                |error| anyhow!("cannot open {}: {error}; choose another path with -f", path.display()),
            )?);
        }
        Ok(files)
    }

    /// Fails if an output is a stream, which can be written only while the launcher runs.
    pub fn require_regular_files(&self) -> Result<()> {
        match self.outputs.iter().find(|output| output.spool.is_some()) {
            Some(output) => bail!(
                "{} is not a regular file, which start needs; give it to stop instead",
                output.path.display()
            ),
            None => Ok(()),
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.path.display().to_string()).collect()
    }

    /// The descriptors to send with a request: standard output first, and then each file.
    pub fn descriptors(&self) -> Result<Vec<&File>> {
        for output in self.outputs.iter().filter(|output| output.must_be_emptied) {
            output.file.set_len(0).with_context(|| format!("cannot write {}", output.path.display()))?;
        }
        let outputs = self.outputs.iter().map(|output| output.spool.as_ref().unwrap_or(&output.file));
        Ok([&self.stdout].into_iter().chain(outputs).collect())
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

/// Removes the files that were created for a request that wrote nothing.
impl Drop for OutputFiles {
    fn drop(&mut self) {
        for output in &self.outputs {
            if output.file.metadata().is_ok_and(|file| file.len() == 0) {
                _ = output.created.as_ref().map(Entry::remove);
            }
        }
    }
}
