//! Compares `jvmprof convert` with jfrconv, on a recording of javac.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Collapsed, Finished};
use tempfile::TempDir;

use crate::profiler::{RECORDING, usage_at_exit};
use crate::statistics::Estimate;
use crate::verdict::{Verdict, check_target};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 10;

/// Profiles javac, and returns the finished run, whose folder holds the recording.
pub fn record_javac(bench: &Bench, interval: &str, times: &str) -> Result<Finished> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let jvm = bench.jvm("CompileJavac").agent(&format!("start,interval={interval},file={RECORDING}"));
    jvm.arg(folder.path()).arg(times).run()
}

pub fn jfrconv(bench: &Bench) -> Result<Program> {
    let jar = std::env::var_os("CONVERTER").context("CONVERTER is not set; scripts/bench.sh sets it")?;
    Ok(Program::new(bench.jdk.tool("java")).arg("-jar").arg(jar))
}

/// Runs a program, and returns its CPU time in seconds and its peak RSS in MiB.
pub fn cost(program: Program) -> Result<[f64; 2]> {
    let running = program.spawn()?;
    let (cpu_time, peak_resident_kib) = usage_at_exit(running.pid())?;
    running.wait()?.successful()?;
    Ok([cpu_time.as_secs_f64(), peak_resident_kib as f64 / 1024.0])
}

/// The elapsed time of a conversion on two processors, as a share of that on one.
fn speed_up(bench: &Bench, input: &Path) -> Result<Estimate> {
    let times = bench.interleave(DEFAULT_ROUNDS, &["0,1", "0"], |processors| {
        let convert = jvmprof("convert -o collapsed").arg(input).arg("/dev/null");
        let (convert, start) = (convert.under(["taskset", "--cpu-list", processors]), Instant::now());
        let running = convert.spawn()?;
        let elapsed = usage_at_exit(running.pid()).map(|_| start.elapsed())?;
        running.wait()?.successful().map(|_| elapsed.as_secs_f64())
    })?;
    Ok(Estimate::ratio(&times[0], &times[1]))
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let run = record_javac(bench, "500us", "3")?;
    let (once, ten_times) = (run.path(RECORDING), run.path("ten.jfr"));
    let mut joined = File::create(&ten_times)?;
    (0..10).try_for_each(|_| io::copy(&mut File::open(&once)?, &mut joined).map(drop))?;

    let variants = [("jvmprof", &once), ("jfrconv", &once), ("jvmprof, ten times the input", &ten_times)];
    let convert = |&(name, input): &(&str, &PathBuf), output: &Path| -> Result<Program> {
        let converter = if name == "jfrconv" { jfrconv(bench)? } else { jvmprof("convert") };
        Ok(converter.args(["-o", "collapsed"]).arg(input).arg(output))
    };
    let results = bench
        .interleave(DEFAULT_ROUNDS, &variants, |variant| cost(convert(variant, "/dev/null".as_ref())?))?;

    // A child inherits its parent's peak RSS, so this program reads the large outputs only after measuring.
    let samples = |variant| -> Result<u64> {
        Ok(Collapsed::parse(&convert(variant, "out".as_ref())?.run()?.text("out")?)?.total())
    };
    let counts = variants.iter().map(samples).collect::<Result<Vec<_>>>()?;
    ensure!(counts[0] == counts[1] && counts[2] == 10 * counts[0], "they find {counts:?} samples");

    let column = |variant: usize, metric: usize| {
        results[variant].iter().map(|costs| costs[metric]).collect::<Vec<_>>()
    };
    let row = |variant: usize| {
        let [cpu, memory] = [0, 1].map(|metric| Estimate::mean(&column(variant, metric)));
        vec![variants[variant].0.into(), counts[variant].to_string(), format!("{cpu:.2}"), memory.to_string()]
    };
    let title = format!("{} MB of JFR to collapsed stacks", fs::metadata(&once)?.len() / 1_000_000);
    table::print(&title, &["Converter", "Samples", "CPU (s)", "Peak memory (MiB)"], &[0, 1, 2].map(row));
    let ratio =
        |variant, reference, metric| Estimate::ratio(&column(variant, metric), &column(reference, metric));
    Ok(vec![
        check_target(ratio(0, 1, 0), 0.20, "jfrconv's CPU time"),
        check_target(ratio(0, 1, 1), 0.33, "jfrconv's memory"),
        check_target(ratio(2, 0, 0), 11.0, "the time for a tenth of the input"),
        check_target(speed_up(bench, &once)?, 0.65, "the elapsed time on one processor"),
    ])
}
