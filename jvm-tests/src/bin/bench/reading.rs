//! `jvmprof convert` beside jfrconv, on a recording of javac.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Collapsed, Finished};
use tempfile::TempDir;

use crate::contender::{RECORDING, usage_at_exit};
use crate::report::{Verdict, judge};
use crate::statistics::Estimate;
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 10;

/// A run that has left its recording.
pub fn record_javac(bench: &Bench, interval: &str, times: &str) -> Result<Finished> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let jvm = bench.jvm("CompileJavac").agent(&format!("start,interval={interval},file={RECORDING}"));
    jvm.arg(folder.path()).arg(times).run()
}

pub fn jfrconv(bench: &Bench) -> Result<Program> {
    let jar = std::env::var_os("CONVERTER").context("CONVERTER is not set; scripts/bench.sh sets it")?;
    Ok(Program::new(bench.jdk.tool("java")).arg("-jar").arg(jar))
}

/// CPU seconds, and peak resident MiB.
pub fn cost(program: Program) -> Result<[f64; 2]> {
    let running = program.spawn()?;
    let (cpu_time, peak_resident_kib) = usage_at_exit(running.pid())?;
    running.wait()?.successful()?;
    Ok([cpu_time.as_secs_f64(), peak_resident_kib as f64 / 1024.0])
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let run = record_javac(bench, "500us", "3")?;
    let (once, ten_times) = (run.path(RECORDING), run.path("ten.jfr"));
    let mut joined = File::create(&ten_times)?;
    (0..10).try_for_each(|_| io::copy(&mut File::open(&once)?, &mut joined).map(drop))?;

    let entrants = [("jvmprof", &once), ("jfrconv", &once), ("jvmprof, ten times the input", &ten_times)];
    let convert = |&(name, input): &(&str, &PathBuf), output: &Path| -> Result<Program> {
        let converter = if name == "jfrconv" { jfrconv(bench)? } else { jvmprof("convert") };
        Ok(converter.args(["-o", "collapsed"]).arg(input).arg(output))
    };
    let results = bench
        .alternate(DEFAULT_ROUNDS, &entrants, |entrant| cost(convert(entrant, "/dev/null".as_ref())?))?;

    // A child's peak starts from its parent's, so these large files are read last.
    let samples = |entrant| -> Result<u64> {
        Ok(Collapsed::parse(&convert(entrant, "out".as_ref())?.run()?.text("out")?)?.total())
    };
    let counts = entrants.iter().map(samples).collect::<Result<Vec<_>>>()?;
    ensure!(counts[0] == counts[1] && counts[2] == 10 * counts[0], "they find {counts:?} samples");

    let column =
        |entrant: usize, which: usize| results[entrant].iter().map(|costs| costs[which]).collect::<Vec<_>>();
    let row = |entrant: usize| {
        let [cpu, memory] = [0, 1].map(|which| Estimate::mean(&column(entrant, which)));
        vec![entrants[entrant].0.into(), counts[entrant].to_string(), format!("{cpu:.2}"), memory.to_string()]
    };
    let title = format!("{} MB of JFR to collapsed stacks", fs::metadata(&once)?.len() / 1_000_000);
    table::print(&title, &["Converter", "Samples", "CPU (s)", "Peak memory (MiB)"], &[0, 1, 2].map(row));
    let ratio = |entrant, rival, which| Estimate::ratio(&column(entrant, which), &column(rival, which));
    Ok(vec![
        judge(ratio(0, 1, 0), 0.20, "jfrconv's CPU time"),
        judge(ratio(0, 1, 1), 0.33, "jfrconv's memory"),
        judge(ratio(2, 0, 0), 11.0, "the time for a tenth of the input"),
    ])
}
