//! `loop`: the files of each period, and deleting those that `maxage` and `maxsize` let go.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use jvmprof_options::{Format, Retention, Target};

use crate::outputs::{self, Output};

struct Finished {
    path: PathBuf,
    is_recording: bool,
    identity: (u64, u64),
    bytes: u64,
    ended: Instant,
}

pub struct Series {
    /// One for each output that is a file.
    targets: Vec<Target>,
    limits: Retention,
    /// Oldest first. It stays empty without limits.
    finished: VecDeque<Finished>,
    bytes: u64,
}

impl Series {
    pub fn new(mut targets: Vec<Target>, limits: Retention) -> Self {
        targets.retain(|target| target.file.is_some());
        Self { targets, limits, finished: VecDeque::new(), bytes: 0 }
    }

    /// The outputs that follow those of `current`, in the same order. What their files hold stays for now.
    pub fn open_next(&mut self, current: &[Output]) -> Result<Vec<Output>> {
        let (sequence, mut names) =
            (outputs::sequence(), self.targets.iter().filter_map(|to| to.file.as_ref()));
        let next = |output: &Output| match (!output.is_console).then(|| names.next()).flatten() {
            Some(name) => output.successor(name, sequence),
            None => output.try_clone(),
        };
        let next: Vec<_> = current.iter().map(next).collect::<Result<_>>()?;
        outputs::advance_sequence();
        self.forget(&next);
        Ok(next)
    }

    fn forget(&mut self, reused: &[Output]) {
        let reused: Vec<_> = reused.iter().filter_map(Output::identity).collect();
        self.finished.retain(|file| !reused.contains(&file.identity));
        self.bytes = self.finished.iter().map(|file| file.bytes).sum();
    }

    /// Takes note of a period's files, once they are written.
    pub fn add(&mut self, outputs: &[Output], current: &[Output]) {
        for output in outputs.iter().filter(|output| self.limits.is_set() && output.is_own_file()) {
            self.finished.extend(output.file.metadata().ok().map(|file| Finished {
                path: output.name.clone().into(),
                is_recording: output.format == Format::Jfr,
                identity: (file.dev(), file.ino()),
                bytes: file.len(),
                ended: Instant::now(),
            }));
        }
        self.forget(current);
    }

    /// The files that are being written count towards the size, and are never deleted.
    pub fn prune(&mut self, current: &[Output]) -> Result<()> {
        let Retention { age, size } = self.limits;
        let own = current.iter().filter(|output| size.is_some() && output.is_own_file());
        let in_use: u64 = own.filter_map(|output| output.file.metadata().ok()).map(|file| file.len()).sum();
        while let Some(oldest) = self.finished.front().filter(|oldest| {
            age.is_some_and(|age| oldest.ended.elapsed() > age)
                || size.is_some_and(|size| self.bytes + in_use > size)
        }) {
            let (path, identity) = (oldest.path.clone(), oldest.identity);
            self.bytes -= self.finished.pop_front().map_or(0, |oldest| oldest.bytes);
            // Someone may have taken it away, or put another in its place.
            if fs::metadata(&path).is_ok_and(|file| (file.dev(), file.ino()) == identity) {
                fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
            }
        }
        Ok(())
    }

    pub fn recordings(&self) -> Vec<PathBuf> {
        self.finished.iter().filter(|file| file.is_recording).map(|file| file.path.clone()).collect()
    }
}
