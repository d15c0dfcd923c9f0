//! `dumpon`, and the options that say where and how often it writes the rolling buffer.

use std::time::Duration;

use crate::values::{self, Parsed, choice};
use crate::{FileName, Format};

const DEFAULT_FILE: &str = "jvmprof-%p-%t.jfr";
/// How long a level must stay above its limit, unless the condition says otherwise.
const DEFAULT_DURATION: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeapLimit {
    Bytes(u64),
    /// A share of the maximum heap size, from 0 to 1.
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DumpCondition {
    /// A call of a traced method takes longer than this.
    Call(Duration),
    /// A span takes longer than this.
    Span(Duration),
    /// The process uses more than this share of its processors, for this long.
    Cpu(f64, Duration),
    /// The heap in use is above the limit after each collection, for this long.
    Heap(HeapLimit, Duration),
    OutOfMemory,
}

fn percentage(text: &str) -> Option<f64> {
    values::share(text).ok().filter(|share| text.ends_with('%') && *share < 1.0)
}

/// Parses `LIMIT` or `LIMIT/TIME`.
fn level(text: &str) -> Parsed<(&str, Duration)> {
    let Some((limit, time)) = text.split_once('/') else { return Ok((text, DEFAULT_DURATION)) };
    Ok((limit.trim(), values::unless_zero(time.trim(), values::seconds)?.unwrap_or_default()))
}

/// A bare number would be nanoseconds in `trace=` and seconds in `maxage=`, so a unit is required.
fn latency(text: &str) -> Parsed<Duration> {
    let limit = values::threshold(text).ok().filter(|_| text.ends_with(['s', 'S']));
    limit.ok_or_else(|| "call and span need a time with its unit, up to 3600s, such as call:500ms".into())
}

impl DumpCondition {
    fn parse(text: &str) -> Parsed<Self> {
        let (name, limit) = text.split_once(':').unwrap_or((text, ""));
        let names = ["call", "span", "cpu", "heap", "oom"].map(|name| (name, name));
        match (choice(name.trim(), &names)?, limit.trim()) {
            ("call", limit) => latency(limit).map(Self::Call),
            ("span", limit) => latency(limit).map(Self::Span),
            ("cpu", limit) => {
                let (limit, duration) = level(limit)?;
                let share = percentage(limit).ok_or(
                    "cpu needs a share of all processors below 100%, such as cpu:90% or cpu:90%/30s",
                )?;
                Ok(Self::Cpu(share, duration))
            }
            ("heap", limit) => {
                let (limit, duration) = level(limit)?;
                let size = || values::size(limit, 1024).ok().map(HeapLimit::Bytes);
                let limit = percentage(limit).map(HeapLimit::Share).or_else(size).ok_or(
                    "heap needs a size from 1m or a share below 100%, such as heap:2g or heap:90%/30s",
                )?;
                Ok(Self::Heap(limit, duration))
            }
            (_, "") => Ok(Self::OutOfMemory),
            _ => Err("oom takes no limit".into()),
        }
    }

    pub(crate) fn needs_jvm(&self) -> bool {
        matches!(self, Self::Heap(..) | Self::OutOfMemory)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConditionalDumps {
    pub conditions: Vec<DumpCondition>,
    pub file: FileName,
    pub format: Format,
    /// The least time between two dumps.
    pub cooldown: Duration,
    pub max_files: usize,
}

impl Default for ConditionalDumps {
    fn default() -> Self {
        Self {
            conditions: Vec::new(),
            file: FileName::parse(DEFAULT_FILE).expect("the default name is valid"),
            format: Format::Jfr,
            cooldown: Duration::from_secs(60),
            max_files: 10,
        }
    }
}

impl ConditionalDumps {
    pub fn is_set(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub fn awaits_out_of_memory(&self) -> bool {
        self.conditions.contains(&DumpCondition::OutOfMemory)
    }

    pub(crate) fn add_conditions(&mut self, list: &str) -> Parsed<()> {
        let conditions: Parsed<Vec<_>> = list.split([';', ',', '+']).map(DumpCondition::parse).collect();
        conditions.map(|conditions| self.conditions.extend(conditions))
    }

    pub(crate) fn set_file(&mut self, name: &str) -> Parsed<()> {
        self.format = Format::of_extension(name)
            .ok_or("the extension must give the format: .jfr, .html, .collapsed, .pprof or .otlp")?;
        FileName::parse(name).map(|file| self.file = file)
    }
}
