//! The output of `jit --json`.

use std::io::{self, Write};

use jvmprof_analysis::jit::{
    CodeCache, CompilationEntry, Criterion, DeoptEntry, Findings, Queue, TierTotals,
};
use jvmprof_model::jit::Source;
use serde::Serialize;

use super::phrases::{self, PARTS, RankedRow};

#[derive(Serialize)]
struct Run<'a> {
    file: &'a str,
    source: Option<Source>,
    notes: Vec<String>,
    by_tier: &'a [TierTotals],
    failed: usize,
    invalidations: usize,
    deoptimisations: usize,
    queues: &'a [Queue],
    code_cache: &'a CodeCache,
    cpu: Vec<CpuPart>,
    slowest: Vec<RankedRow>,
    largest: Vec<RankedRow>,
    most_compiled: Vec<RankedRow>,
    stuck: Vec<RankedRow>,
    compilations: &'a [CompilationEntry<'a>],
    #[serde(rename = "setbacks")]
    deopts: &'a [DeoptEntry],
}

#[derive(Serialize)]
struct CpuPart {
    part: &'static str,
    ns: u64,
}

impl<'a> Run<'a> {
    fn of(run: &'a Findings) -> Self {
        let cpu = PARTS.into_iter().zip(run.cpu().into_iter().flatten());
        Self {
            file: run.file,
            source: run.source,
            notes: phrases::notes(run),
            by_tier: &run.by_tier,
            failed: run.failed,
            invalidations: run.invalidations,
            deoptimisations: run.deoptimisations,
            queues: &run.queues,
            code_cache: &run.code_cache,
            cpu: cpu.map(|(part, ns)| CpuPart { part, ns }).collect(),
            slowest: phrases::top(run, Criterion::CompileTime),
            largest: phrases::top(run, Criterion::CodeSize),
            most_compiled: phrases::top(run, Criterion::CompilationCount),
            stuck: phrases::top(run, Criterion::TimeBelowHighestTier),
            compilations: &run.compilations,
            deopts: &run.deopts,
        }
    }
}

/// Writes one run as an object, and several as an array of objects.
pub fn write_json(runs: &[Findings], out: &mut impl Write) -> io::Result<()> {
    match &runs.iter().map(Run::of).collect::<Vec<_>>()[..] {
        [run] => Ok(serde_json::to_writer_pretty(out, run)?),
        runs => Ok(serde_json::to_writer_pretty(out, runs)?),
    }
}
