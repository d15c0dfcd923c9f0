//! Counts the samples that have some fault, and shows the commonest of their stacks.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Result, ensure};
use jvm_tests::collapsed::Line;
use jvm_tests::{FrameKind, Stack, tolerance};

use super::Showing;

const SHOWN_STACKS: usize = 12;
const SHOWN_AT_LEAF: usize = 7;
const SHOWN_AT_ROOT: usize = 4;

#[derive(Default)]
pub struct Census {
    pub total: u64,
    faults: HashMap<String, u64>,
}

impl Census {
    pub fn of_lines<'a>(lines: impl IntoIterator<Item = &'a Line>, is_right: impl Fn(&Line) -> bool) -> Self {
        let mut census = Self::default();
        for line in lines {
            let frames = line.frames.iter().rev().filter(|frame| !frame.ends_with("_[k]"));
            census.add(line.count, (!is_right(line)).then(|| sketch(frames)));
        }
        census
    }

    pub fn add_stack(&mut self, stack: &Stack, is_right: bool) {
        self.add(1, (!is_right).then(|| sketch_of(stack)));
    }

    /// Counts samples that are right, or that have the described fault.
    pub fn add(&mut self, count: u64, fault: Option<String>) {
        self.total += count;
        if let Some(fault) = fault {
            *self.faults.entry(fault).or_default() += count;
        }
    }

    fn faulty(&self) -> u64 {
        self.faults.values().sum()
    }

    /// Checks that the faulty samples are at most this share, from 0 to 1.
    pub fn at_most(&self, limit: f64) -> Result<()> {
        tolerance::share_at_most(self.faulty(), self.total, limit).showing(self)
    }

    /// Checks that no sample is faulty, and that there are enough for that to mean something.
    pub fn none_among(&self, fewest: u64) -> Result<()> {
        ensure!(self.faults.is_empty(), "{self}");
        ensure!(self.total >= fewest, "only {} samples, expected at least {fewest}", self.total);
        Ok(())
    }
}

impl fmt::Display for Census {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut faults: Vec<(&u64, &String)> =
            self.faults.iter().map(|(text, count)| (count, text)).collect();
        faults.sort();
        writeln!(out, "{} of {} samples, in {} ways; leaf first:", self.faulty(), self.total, faults.len())?;
        faults.iter().rev().take(SHOWN_STACKS).try_for_each(|(count, text)| writeln!(out, "{count:6} {text}"))
    }
}

/// Both ends of a stack that is given leaf first.
pub fn sketch(frames: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names: Vec<String> = frames.into_iter().map(|frame| frame.to_string()).collect();
    if names.len() > SHOWN_AT_LEAF + SHOWN_AT_ROOT {
        names.splice(SHOWN_AT_LEAF..names.len() - SHOWN_AT_ROOT, ["...".to_owned()]);
    }
    names.join(" < ")
}

pub fn sketch_of(stack: &Stack) -> String {
    sketch(stack.frames.iter().filter(|frame| frame.kind != FrameKind::Kernel))
}

/// Fails with every failure among these named checks, so that the first does not hide the others.
pub fn all_of(checks: impl IntoIterator<Item = (impl fmt::Display, Result<()>)>) -> Result<()> {
    let failures: Vec<String> = checks
        .into_iter()
        .filter_map(|(name, result)| Some(format!("== {name}: {:#}", result.err()?)))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
