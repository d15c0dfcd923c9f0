//! The events that sysfs and tracefs describe: tracepoints, kprobes, uprobes and PMU events.

use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::parsed_event::{ParsedEvent, number};

fn read(path: &Path) -> std::io::Result<String> {
    fs::read_to_string(path).map(|text| text.trim().into())
}

pub fn tracepoint(group: &str, event: &str, sys: &Path) -> Result<ParsedEvent> {
    let folders = ["kernel/tracing/events", "kernel/debug/tracing/events"].map(|folder| sys.join(folder));
    let folder = folders.iter().find(|folder| folder.is_dir());
    let folder = folder.context(
        "tracefs is not mounted at /sys/kernel/tracing, or this user may not read it; mount it, or use trace:ID",
    )?;
    let path = folder.join(group).join(event).join("id");
    let id = read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(ParsedEvent::tracepoint(&format!("{group}:{event}"), number(&id)?))
}

struct Pmu(PathBuf);

impl Pmu {
    fn open(name: &str, period: u64, sys: &Path) -> Result<(Self, ParsedEvent)> {
        let folder = sys.join("bus/event_source/devices").join(name);
        let kind =
            read(&folder.join("type")).map_err(|_| anyhow!("this kernel has no event source {name}"))?;
        Ok((Self(folder), ParsedEvent::new(number(&kind)? as u32, 0, period)))
    }

    /// Applies `a=1,b,c=0x2`, in which `b` is a flag or, where `may_name_events`, one of the PMU's events.
    fn apply(&self, terms: &str, may_name_events: bool, spec: &mut ParsedEvent) -> Result<()> {
        for term in terms.split([',', ':']).filter(|term| !term.is_empty()) {
            let raw = term.strip_prefix('r').and_then(|digits| u64::from_str_radix(digits, 16).ok());
            match (term.split_once('='), raw) {
                (Some((name, value)), _) => self.set(name, number(value)?, spec)?,
                (None, Some(config)) => spec.event.config[0] = config,
                (None, None) => match read(&self.0.join("events").join(term)) {
                    Ok(terms) if may_name_events => self.apply(&terms, false, spec)?,
                    _ => self.set(term, 1, spec)?,
                },
            }
        }
        Ok(())
    }

    /// Sets a PMU parameter. Its format, such as `config:0-7,32-35`, lists the positions of the value's bits, lowest
    /// first.
    fn set(&self, name: &str, mut value: u64, spec: &mut ParsedEvent) -> Result<()> {
        let format = match name {
            "config" | "config1" | "config2" => format!("{name}:0-63"),
            _ => read(&self.0.join("format").join(name))
                .map_err(|_| anyhow!("{} has no event or parameter {name}", self.0.display()))?,
        };
        let (field, ranges) = match format.split_once(':') {
            Some(("config", ranges)) => (0, ranges),
            Some(("config1", ranges)) => (1, ranges),
            Some(("config2", ranges)) => (2, ranges),
            _ => bail!("the parameter {name} is not supported"),
        };
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            for bit in number(first)?..=number(last)?.min(63) {
                let config = &mut spec.event.config[field];
                *config = *config & !(1 << bit) | (value & 1) << bit;
                value >>= 1;
            }
        }
        ensure!(value == 0, "the value of {name} is too large");
        Ok(())
    }
}

/// Parses a descriptor of the form `pmu/terms/`.
pub fn descriptor(text: &str, sys: &Path) -> Result<ParsedEvent> {
    let parts = text.strip_suffix('/').and_then(|text| text.split_once('/'));
    let (name, terms) = parts.context("expected a descriptor such as cpu/event=0xd3:umask=1/")?;
    let (pmu, mut spec) = Pmu::open(name, 1000, sys)?;
    pmu.apply(terms, true, &mut spec).map(|()| spec)
}

/// `target` is a kernel function or a file, and may end in `+offset`.
pub fn probe(kind: &str, target: &str, sys: &Path) -> Result<ParsedEvent> {
    let (pmu, mut spec) = Pmu::open(&kind.replace("ret", ""), 1, sys)?;
    if kind.contains("ret") {
        pmu.set("retprobe", 1, &mut spec)?;
    }
    let with_offset =
        target.rsplit_once('+').and_then(|(target, offset)| Some((target, number(offset).ok()?)));
    let (target, offset) = with_offset.unwrap_or((target, 0));
    let target = spec.probe_target.insert(CString::new(target)?);
    spec.event.config[1..].copy_from_slice(&[target.as_ptr() as u64, offset]);
    Ok(spec)
}
