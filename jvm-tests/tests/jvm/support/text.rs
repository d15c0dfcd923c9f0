//! Parses the `traces` and `flat` text.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jvm_tests::collapsed::{Collapsed, Line};

#[derive(Debug, Default)]
pub struct Text {
    header: HashMap<String, String>,
    /// In the order written, each turned root first.
    pub traces: Collapsed,
    /// The name and the samples of each row of the flat table.
    pub flat: Vec<(String, u64)>,
}

impl Text {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parsed = Self::default();
        let mut in_flat_table = false;
        for line in text.lines().map(str::trim_start).filter(|line| !line.is_empty()) {
            let words: Vec<&str> = line.split_whitespace().collect();
            match words[..] {
                ["---", "Execution", ..] | ["----------", ..] => {}
                ["---", .., count, "sample" | "samples"] => {
                    parsed.traces.lines.push(Line { frames: Vec::new(), count: count.parse()? });
                }
                ["ns", "percent", "samples", "top"] => in_flat_table = true,
                [_, _, count, ref name @ ..] if in_flat_table => {
                    parsed.flat.push((name.join(" "), count.parse()?))
                }
                _ if line.starts_with('[') => parsed.add_frame(line)?,
                _ => {
                    ensure!(parsed.traces.lines.is_empty() && !in_flat_table, "a stray line {line:?}");
                    let (name, value) =
                        line.split_once(':').with_context(|| format!("a stray line {line:?}"))?;
                    parsed.header.insert(name.trim().to_owned(), value.trim().to_owned());
                }
            }
        }
        Ok(parsed)
    }

    /// The number on a line of the header.
    pub fn stated(&self, name: &str) -> Result<u64> {
        let value = self.header.get(name).and_then(|value| value.split(' ').next());
        Ok(value.with_context(|| format!("no `{name}` in {:?}", self.header))?.parse()?)
    }

    fn add_frame(&mut self, line: &str) -> Result<()> {
        let (depth, name) = line[1..].split_once("] ").with_context(|| format!("no frame in {line:?}"))?;
        let trace = self.traces.lines.last_mut().context("a frame outside a trace")?;
        ensure!(depth.trim().parse() == Ok(trace.frames.len()), "{line:?} is out of order");
        trace.frames.insert(0, name.to_owned());
        Ok(())
    }
}
