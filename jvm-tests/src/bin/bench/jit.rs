//! What the option `jit` costs javac, and the memory that reading a large compile log takes.

use std::fs::{self, File};
use std::io;

use anyhow::Result;
use jvm_tests::launcher::jvmprof;
use tempfile::TempDir;

use crate::profiler::{DEFAULT_INTERVAL, Profiler, RECORDING};
use crate::reading::cost;
use crate::statistics::Estimate;
use crate::verdict::{Verdict, check_target};
use crate::{Bench, javac, table};

const DEFAULT_ROUNDS: u16 = 10;
const LOG: &str = "out.log";
const LARGE_LOG: u64 = 700_000_000;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let agent = format!("-agentpath:{}=start,file={RECORDING}", jvm_tests::paths::agent().display());
    let log = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", &format!("-XX:LogFile={LOG}")];
    let variants = [
        ("jvmprof", vec![agent.clone()]),
        ("jvmprof with jit", vec![format!("{agent},jit")]),
        ("jvmprof, and LogCompilation", [&agent[..]].into_iter().chain(log).map(String::from).collect()),
    ];
    let run = |(_, flags): &(&str, Vec<String>)| {
        Profiler::None.run(bench, DEFAULT_INTERVAL, javac::jvm(bench, folder.path()).flags(flags))
    };
    let logged = run(&variants[2])?.jvm;
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, |variant| javac::Times::of(&run(variant)?))?;
    javac::print("The option jit on javac", variants.iter().map(|variant| variant.0.into()), &results);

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
    Ok(check_target(Estimate { value: megabytes / 500.0, margin: 0.0 }, 1.0, "500 MB"))
}
