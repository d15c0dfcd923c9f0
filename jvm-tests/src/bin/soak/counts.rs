//! What profiling runs say of themselves.

use std::fs;
use std::ops::AddAssign;
use std::path::Path;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub runs: u64,
    pub recorded: u64,
    pub failed_walks: u64,
    pub dropped: u64,
}

impl Counts {
    /// Reads the head of a run's text output, which is about CPU time, and removes the file so that no run counts twice.
    pub fn take(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        fs::remove_file(file)?;
        let stated = |name: &str| -> Result<u64> {
            let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
            Ok(value.with_context(|| format!("no `{name}` in {text:?}"))?.1.trim().parse()?)
        };
        let (total, dropped) = (stated("Total samples")?, stated("Dropped samples")?);
        Ok(Self { runs: 1, recorded: total - dropped, failed_walks: stated("Failed walks")?, dropped })
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.runs += more.runs;
        self.recorded += more.recorded;
        self.failed_walks += more.failed_walks;
        self.dropped += more.dropped;
    }
}
