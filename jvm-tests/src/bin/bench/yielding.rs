//! Measures the slow-down of virtual threads that yield all the time. Any JVMTI agent makes HotSpot's
//! switches slower.

use anyhow::Result;
use jvm_tests::Jvm;

use crate::profiler::{DEFAULT_INTERVAL, Profiler};
use crate::statistics::Estimate;
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 10;
const THREADS: u32 = 10_000;
const YIELDS: u32 = 100;
/// The workload's rounds that are measured. The earlier ones warm up the JIT compilers.
const MEASURED: std::ops::RangeInclusive<u32> = 3..=5;
const TARGET: f64 = 1.0;

/// Returns `None` on a JDK without virtual threads.
pub fn measure(bench: &Bench) -> Result<Option<Verdict>> {
    if bench.jdk.version < 21 {
        println!("\nNo yield figure: JDK {} has no virtual threads.", bench.jdk.version);
        return Ok(None);
    }
    let empty_agent = format!("-agentpath:{}", bench.compile_library("empty_agent")?.display());
    let variants = [
        ("no agent", Profiler::None, None),
        ("empty agent", Profiler::None, Some(empty_agent)),
        ("jvmprof", Profiler::Jvmprof, None),
        ("async-profiler", Profiler::AsyncProfiler, None),
    ];
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, |(_, profiler, flag)| {
        let jvm =
            Jvm::with_virtual_threads(bench.jdk, "Yielders")?.flags(["-Xms512m", "-Xmx512m"]).flags(flag);
        let jvm = jvm.args([THREADS, YIELDS, *MEASURED.end()].map(|number| number.to_string()));
        let run = profiler.run(bench, DEFAULT_INTERVAL, jvm)?.jvm;
        let nanos = MEASURED.map(|round| run.reported(&format!("round{round}"))).sum::<Result<u64>>()?;
        Ok(nanos as f64 / f64::from(THREADS * YIELDS) / MEASURED.count() as f64)
    })?;

    let (empty, ours) = (&results[1], &results[2]);
    let row = |((name, ..), nanos): (&(&str, _, _), &Vec<f64>)| {
        let ratio = format!("{:.2}", Estimate::ratio(nanos, empty));
        vec![name.to_string(), format!("{:.0}", Estimate::mean(nanos)), ratio]
    };
    let rows: Vec<_> = variants.iter().zip(&results).map(row).collect();
    let headings = ["Contender", "Elapsed time per yield", "Ratio to the empty agent"];
    table::print("10,000 virtual threads that yield (ns)", &headings, &rows);
    Ok(Some(verdict::check_target(Estimate::ratio(ours, empty), TARGET, "the empty agent's")))
}
