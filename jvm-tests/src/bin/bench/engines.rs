//! Measures the CPU time that each engine other than `cpu` adds to a workload that stresses the engine.

use anyhow::{Result, ensure};
use jvm_tests::{Jvm, compile};

use crate::profiler::{Profiler, RECORDING, has_recording};
use crate::statistics::{Estimate, added};
use crate::verdict::{self, RATIO_HEADING, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const TARGET: f64 = 1.0;
/// The native function that calls `malloc` and `free`.
const CHURN: &str = "churn";

/// Each case is a workload, and the options that both agents get. All workloads but `churn` are in `EngineCost.java`.
const CASES: [(&str, &str); 7] = [
    // Without `nofree`, async-profiler records every `free`. Our hook on `free` does the same work either way.
    (CHURN, "nativemem=1g,nofree"),
    ("allocate", "alloc=16k"),
    ("idle", "wall=50ms"),
    ("handoff", "lock=0"),
    ("fault", "event=page-faults,interval=1"),
    ("slow-calls", "trace=EngineCost.traced"),
    ("quick-calls", "trace=EngineCost.traced:1s"),
];

/// The workload's CPU time under a profiler, in milliseconds.
fn cpu_time(bench: &Bench, profiler: Profiler, work: &str, options: &str) -> Result<f64> {
    let options = format!("start,{options},file={RECORDING}");
    let (jvm, figure) = match work {
        CHURN => {
            // async-profiler does not hook a library that the plugin opens, unless it is already loaded.
            let library = compile::native("allocators.cpp")?;
            let jvm = Jvm::with_plugin(bench.jdk, "NativeCalls")?.env("LD_PRELOAD", &library).arg(library);
            (jvm.arg(format!("{CHURN}=20000000")), CHURN)
        }
        _ => (bench.jvm("EngineCost").arg(work), "cpu"),
    };
    let jvm = jvm.without_huge_pages().flags([
        "-Xms256m",
        "-Xmx256m",
        "-XX:+AlwaysPreTouch",
        "-XX:+UseSerialGC",
        "-Xbatch",
    ]);
    let run = match profiler {
        Profiler::Jvmprof => jvm.agent(&options),
        Profiler::AsyncProfiler => {
            jvm.flag(format!("-agentpath:{}={options}", bench.async_profiler.display()))
        }
        _ => jvm,
    };
    let run = run.run()?;
    ensure!(profiler == Profiler::None || has_recording(&run), "{profiler} wrote no recording\n{run}");
    if profiler == Profiler::Jvmprof {
        // Dropped samples cost little, so a run that drops more than 1% would flatter the result.
        let accounts = run.recording(RECORDING)?.other_accounts;
        ensure!(
            accounts.values().all(|account| account.dropped * 100 <= account.recorded),
            "{options}: {accounts:?}"
        );
    }
    Ok(run.reported(figure)? as f64 / 1e6)
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for (work, options) in CASES {
        let profilers = [Profiler::None, Profiler::Jvmprof, Profiler::AsyncProfiler];
        let times = bench
            .interleave(DEFAULT_ROUNDS, &profilers, |&profiler| cpu_time(bench, profiler, work, options))?;
        let [ours, theirs] = [1, 2].map(|index| added(&times[index], &times[0]));
        let ratio = Estimate::ratio(&ours, &theirs);
        let means = [&times[0], &ours, &theirs].map(|times| format!("{:.0}", Estimate::mean(times)));
        rows.push(
            [&[work.to_owned(), format!("`{options}`")], &means[..], &[format!("{ratio:.2}")]].concat(),
        );
        ratios.push(ratio);
    }
    let headings = ["Work", "Options", "No profiler", "jvmprof adds", "async-profiler adds", RATIO_HEADING];
    table::print("CPU time of the other engines (ms)", &headings, &rows);
    Ok(ratios
        .into_iter()
        .map(|ratio| verdict::check_target(ratio, TARGET, verdict::ASYNC_PROFILER_REFERENCE))
        .collect())
}
