//! What the option `jit` costs javac, and the memory that reading a large compile log takes.

use std::fs::{self, File};
use std::io;

use anyhow::Result;
use jvm_tests::launcher::jvmprof;
use tempfile::TempDir;

use crate::contender::{Contender, DEFAULT_INTERVAL, RECORDING};
use crate::reading::cost;
use crate::report::{Verdict, judge};
use crate::statistics::Estimate;
use crate::{Bench, javac, table};

const DEFAULT_ROUNDS: u16 = 10;
const LOG: &str = "out.log";
const LARGE_LOG: u64 = 700_000_000;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let agent = format!("-agentpath:{}=start,file={RECORDING}", jvm_tests::paths::agent().display());
    let log = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", &format!("-XX:LogFile={LOG}")];
    let entrants = [
        ("jvmprof", vec![agent.clone()]),
        ("jvmprof with jit", vec![format!("{agent},jit")]),
        ("jvmprof, and LogCompilation", [&agent[..]].into_iter().chain(log).map(String::from).collect()),
    ];
    let run = |(_, flags): &(&str, Vec<String>)| {
        Contender::NoProfiler.run(bench, DEFAULT_INTERVAL, javac::jvm(bench, folder.path()).flags(flags))
    };
    let logged = run(&entrants[2])?.jvm;
    let results = bench.alternate(DEFAULT_ROUNDS, &entrants, |entrant| javac::Times::of(&run(entrant)?))?;
    javac::print("The option jit on javac", entrants.iter().map(|entrant| entrant.0.into()), &results);

    let (once, large) = (logged.path(LOG), logged.path("large.log"));
    let mut joined = File::create(&large)?;
    while joined.metadata()?.len() < LARGE_LOG {
        io::copy(&mut File::open(&once)?, &mut joined)?;
    }
    let [seconds, mebibytes] = cost(jvmprof("jit").arg(&large))?;
    let megabytes = mebibytes * 1.048_576;
    let row =
        [fs::metadata(&large)?.len() as f64 / 1e6, seconds, megabytes].map(|value| format!("{value:.1}"));
    table::print("Reading a compile log", &["Log (MB)", "CPU (s)", "Peak memory (MB)"], &[row.to_vec()]);
    Ok(judge(Estimate { value: megabytes / 500.0, margin: 0.0 }, 1.0, "500 MB"))
}
