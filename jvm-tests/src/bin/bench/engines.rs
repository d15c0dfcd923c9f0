//! The CPU time that each engine beside `cpu` adds to work that keeps it busy.

use anyhow::{Result, ensure};

use crate::contender::{Contender, RECORDING, has_recording};
use crate::report::{self, RATIO_HEADING, Verdict};
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const TARGET: f64 = 1.0;

/// The work in `EngineCost.java`, and the options that both agents get.
const CASES: [(&str, &str); 6] = [
    ("allocate", "alloc=16k"),
    ("idle", "wall=50ms"),
    ("handoff", "lock=0"),
    ("fault", "event=page-faults,interval=1"),
    ("slow-calls", "trace=EngineCost.traced"),
    ("quick-calls", "trace=EngineCost.traced:1s"),
];

/// In milliseconds.
fn cpu_time(bench: &Bench, contender: Contender, work: &str, options: &str) -> Result<f64> {
    let options = format!("start,{options},file={RECORDING}");
    let jvm = bench.jvm("EngineCost").without_huge_pages();
    let jvm =
        jvm.flags(["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-Xbatch"]).arg(work);
    let run = match contender {
        Contender::Jvmprof => jvm.agent(&options),
        Contender::Peer => jvm.flag(format!("-agentpath:{}={options}", bench.peer.display())),
        _ => jvm,
    };
    let run = run.run()?;
    ensure!(
        contender == Contender::NoProfiler || has_recording(&run),
        "{contender} wrote no recording\n{run}"
    );
    if contender == Contender::Jvmprof {
        // A sample that is dropped is cheap.
        let accounts = run.recording(RECORDING)?.other_accounts;
        ensure!(
            accounts.values().all(|account| account.dropped * 100 <= account.recorded),
            "{options}: {accounts:?}"
        );
    }
    Ok(run.reported("cpu")? as f64 / 1e6)
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for (work, options) in CASES {
        let contenders = [Contender::NoProfiler, Contender::Jvmprof, Contender::Peer];
        let times = bench
            .alternate(DEFAULT_ROUNDS, &contenders, |&contender| cpu_time(bench, contender, work, options))?;
        let [ours, peers] = [1, 2].map(|index| added(&times[index], &times[0]));
        let ratio = Estimate::ratio(&ours, &peers);
        let means = [&times[0], &ours, &peers].map(|times| format!("{:.0}", Estimate::mean(times)));
        rows.push(
            [&[work.to_owned(), format!("`{options}`")], &means[..], &[format!("{ratio:.2}")]].concat(),
        );
        ratios.push(ratio);
    }
    let headings = ["Work", "Options", "No profiler", "jvmprof adds", "async-profiler adds", RATIO_HEADING];
    table::print("CPU time of the other engines (ms)", &headings, &rows);
    Ok(ratios.into_iter().map(|ratio| report::judge(ratio, TARGET, report::PEERS)).collect())
}
