//! Totals for each tier, each compiler queue and the code cache. The field names are keys of `jit --json`.

use std::time::Duration;

use jvmprof_model::jit::Compiler;
use serde::Serialize;

use super::entries::{CompilationEntry, nanos};
use crate::profile::JitLog;

#[derive(Default, Serialize)]
pub struct TierTotals {
    pub tier: u8,
    pub count: u64,
    pub osr: u64,
    pub duration_ns: u64,
    pub code_size: u64,
}

impl TierTotals {
    pub(super) fn of(tier: u8, compilations: &[CompilationEntry]) -> Self {
        let matching = compilations.iter().filter(|entry| entry.tier == tier && entry.code_size.is_some());
        matching.fold(Self { tier, ..Self::default() }, |sum, entry| Self {
            tier,
            count: sum.count + 1,
            osr: sum.osr + u64::from(entry.osr),
            duration_ns: sum.duration_ns.saturating_add(entry.duration_ns.unwrap_or(0)),
            code_size: sum.code_size.saturating_add(entry.code_size.unwrap_or(0)),
        })
    }
}

#[derive(Serialize)]
pub struct Queue {
    pub compiler: &'static str,
    pub peak_length: Option<u32>,
    pub mean_wait_ns: Option<u64>,
    pub longest_wait_ns: Option<u64>,
    /// Each change of the queue's length, in the order of time: microseconds from the start, and the new length.
    #[serde(skip)]
    pub lengths: Vec<(u64, u32)>,
}

impl Queue {
    pub(super) fn of(jit: &JitLog, compiler: Compiler, origin: Duration) -> Self {
        let matching =
            jit.compilations.iter().filter(|compilation| Compiler::of_tier(compilation.tier) == compiler);
        let waits: Vec<_> = matching.filter_map(|compilation| compilation.wait.map(nanos)).collect();
        let since_start =
            |&(time, length): &(Duration, u32)| (time.saturating_sub(origin).as_micros() as u64, length);
        let mut lengths: Vec<_> = jit.queues[compiler as usize].iter().map(since_start).collect();
        lengths.sort_by_key(|&(time, _)| time);
        Self {
            compiler: compiler.name(),
            peak_length: lengths.iter().map(|&(_, length)| length).max(),
            mean_wait_ns: waits
                .iter()
                .fold(0, |sum: u64, &wait| sum.saturating_add(wait))
                .checked_div(waits.len() as u64),
            longest_wait_ns: waits.into_iter().max(),
            lengths,
        }
    }
}

#[derive(Serialize)]
pub struct CodeCache {
    #[serde(rename = "least_free")]
    pub min_free: Option<u64>,
    pub capacity: Option<u64>,
}

impl CodeCache {
    /// The most bytes that were in use at once.
    pub fn peak_used(&self) -> Option<u64> {
        Some(self.capacity?.saturating_sub(self.min_free?))
    }
}
