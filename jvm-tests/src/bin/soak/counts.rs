//! The sample counts that profiling runs report in their text output.

use std::fs;
use std::ops::AddAssign;
use std::path::Path;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Default)]
pub struct SampleCounts {
    pub runs: u64,
    pub recorded: u64,
    pub failed_walks: u64,
    pub dropped: u64,
}

impl SampleCounts {
    /// Reads the CPU sample counts from a run's text output. It then removes the file, so that no run is
    /// counted twice.
    pub fn take(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        fs::remove_file(file)?;
        let field = |name: &str| -> Result<u64> {
            let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
            Ok(value.with_context(|| format!("no `{name}` in {text:?}"))?.1.trim().parse()?)
        };
        let (total, dropped) = (field("Total samples")?, field("Dropped samples")?);
        Ok(Self { runs: 1, recorded: total - dropped, failed_walks: field("Failed walks")?, dropped })
    }
}

impl AddAssign for SampleCounts {
    fn add_assign(&mut self, more: Self) {
        self.runs += more.runs;
        self.recorded += more.recorded;
        self.failed_walks += more.failed_walks;
        self.dropped += more.dropped;
    }
}
