//! Runs the workload `SampleCost` in one JVM for each profiler. The JVMs take turns, in short time slices.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Result, ensure};
use jvm_tests::{Jvm, Running, compile};

use crate::profiler::{Profiler, RECORDING};
use crate::{Bench, build_folder, rotated_order};

/// In a virtual machine the cost of an interrupt drifts over seconds. Short slices spread the drift over all
/// variants.
const SLICE: Duration = Duration::from_millis(60);
const SLICES: u32 = 50;
/// The time in which the gaps of each JVM are measured in one round.
pub const MEASURED_TIME: Duration = SLICE.saturating_mul(SLICES);
/// A profiler's threads work in bursts, long after a sample was taken. So they are measured in one stretch, after
/// a lead-in that gives a collector the backlog that it has in a steady run.
const STRETCH: Duration = Duration::from_millis(3750);
const LEAD_IN: Duration = Duration::from_millis(800);
const MEASURED_IN_STRETCH: Duration = Duration::from_millis(2900);

/// A JVM waits while all others of its round take their turns.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The frames outside the generated chain: the executor's five, `Chain.run` and `SampleCost.spin`.
const FRAMES_AROUND_CHAIN: u16 = 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Profiler(Profiler),
    BareSignal,
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Profiler(profiler) => profiler.fmt(out),
            Self::BareSignal => out.write_str("bare signal"),
        }
    }
}

/// The measurements of one JVM in one round, all scaled to [`MEASURED_TIME`]. Times are in microseconds.
pub struct RoundResult {
    pub gaps: f64,
    pub left_out: f64,
    pub other_threads: f64,
    pub samples: f64,
    pub complete_stacks: f64,
}

pub struct Probe<'a> {
    bench: &'a Bench,
    chain: PathBuf,
    bare_signal: PathBuf,
}

impl<'a> Probe<'a> {
    pub fn new(bench: &'a Bench, depth: u16) -> Result<Self> {
        Ok(Self {
            bench,
            chain: compile_chain(bench, depth)?,
            bare_signal: bench.compile_library("bare_signal")?,
        })
    }

    /// Starts a new JVM for each variant, runs all slices, and returns the results in the order of the
    /// variants.
    pub fn round(&self, variants: &[(Variant, Duration)]) -> Result<Vec<RoundResult>> {
        let jvms = variants.iter().map(|&(variant, interval)| self.start(variant, interval));
        let mut jvms = jvms.collect::<Result<Vec<_>>>()?;
        for slice in 0..SLICES as usize {
            for index in rotated_order(slice, jvms.len()) {
                jvms[index].proceed()?;
                // `wait_for` polls, which would disturb the measurement, so this thread sleeps through the
                // slice.
                thread::sleep(SLICE);
                jvms[index].wait_for("ready")?;
            }
        }
        jvms.into_iter().zip(variants).map(|(jvm, &(variant, _))| finish(variant, jvm)).collect()
    }

    /// The workload's JVM. It runs a slice for each newline on its standard input, and a stretch for any other byte.
    pub fn jvm(&self, slice: Duration, stretch: Duration) -> Jvm {
        let never_inlined = ["Chain::called*", "SampleCost::spin"];
        self.bench
            .jvm("SampleCost")
            .class_path(&self.chain)
            .flags(["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet"])
            .flags(never_inlined.map(|name| format!("-XX:CompileCommand=dontinline,{name}")))
            .args([slice, stretch].map(|time| time.as_nanos().to_string()))
    }

    fn start(&self, variant: Variant, interval: Duration) -> Result<Running> {
        let jvm = self.jvm(SLICE, STRETCH);
        let jvm = match variant {
            Variant::Profiler(profiler) => profiler.add_to(self.bench, interval, jvm)?,
            Variant::BareSignal => jvm.arg(&self.bare_signal).arg(interval.as_nanos().to_string()),
        };
        let mut running = jvm.timeout(TIMEOUT).spawn()?;
        running.wait_for("ready")?;
        Ok(running)
    }
}

/// The nanoseconds of CPU time of each thread, apart from the probe and the JIT compiler.
fn cpu_of_other_threads(pid: u32) -> Result<HashMap<PathBuf, u64>> {
    let mut times = HashMap::new();
    for task in fs::read_dir(format!("/proc/{pid}/task"))? {
        let task = task?.path();
        // A thread may have ended since the folder was listed.
        let [Ok(name), Ok(statistics)] =
            ["comm", "schedstat"].map(|file| fs::read_to_string(task.join(file)))
        else {
            continue;
        };
        if name != "probe\n" && !name.starts_with("C2 Comp") {
            times.insert(task, statistics.split(' ').next().unwrap_or_default().parse()?);
        }
    }
    ensure!(!times.is_empty(), "threads have no schedstat; the kernel needs CONFIG_SCHED_INFO");
    Ok(times)
}

/// Runs the stretch, and returns the share of one processor that the other threads use in it.
fn load_of_other_threads(jvm: &mut Running) -> Result<f64> {
    jvm.send("s")?;
    thread::sleep(LEAD_IN);
    let (start, before) = (Instant::now(), cpu_of_other_threads(jvm.pid())?);
    thread::sleep(MEASURED_IN_STRETCH);
    let (elapsed, after) = (start.elapsed(), cpu_of_other_threads(jvm.pid())?);
    jvm.wait_for("ready")?;
    let nanos = after.iter().map(|(task, time)| time - before.get(task).unwrap_or(&0)).sum();
    Ok(Duration::from_nanos(nanos).div_duration_f64(elapsed))
}

fn finish(variant: Variant, mut jvm: Running) -> Result<RoundResult> {
    let other_threads = load_of_other_threads(&mut jvm)? * MEASURED_TIME.as_micros() as f64;
    let jvm = jvm.wait()?.successful()?;
    let (samples, complete_stacks) = match variant {
        Variant::BareSignal | Variant::Profiler(Profiler::None) => (jvm.reported("signals")?, 0),
        Variant::Profiler(profiler) => {
            let mut recording = jvm.recording(RECORDING)?;
            recording.samples.retain(|sample| sample.thread.name == "probe");
            ensure!(!recording.samples.is_empty(), "{profiler} recorded no sample of the probe\n{jvm}");
            let complete = recording
                .count(|sample| sample.stack.has("spin") && sample.stack.has("java.lang.Thread.run"));
            (recording.samples.len() as u64, complete)
        }
    };
    let micros = |name| jvm.reported(name).map(|nanos| nanos as f64 / 1e3);
    let share_of_slices = MEASURED_TIME.div_duration_f64(MEASURED_TIME + STRETCH);
    Ok(RoundResult {
        gaps: micros("gaps")?,
        left_out: micros("left_out")?,
        other_threads,
        samples: samples as f64 * share_of_slices,
        complete_stacks: complete_stacks as f64 * share_of_slices,
    })
}

/// Compiles a class of distinct methods that call each other. Those named `called` are never inlined.
fn compile_chain(bench: &Bench, depth: u16) -> Result<PathBuf> {
    let name = |index: u16| format!("{}{index}", if index.is_multiple_of(2) { "called" } else { "inlined" });
    let links = depth - FRAMES_AROUND_CHAIN;
    let mut source =
        format!("public class Chain implements Runnable {{\npublic void run() {{ {}(); }}\n", name(0));
    for index in 0..links {
        let next = if index + 1 < links { name(index + 1) } else { "SampleCost.spin".to_owned() };
        source += &format!("static void {}() {{ {next}(); }}\n", name(index));
    }
    let folder = build_folder()?;
    fs::write(folder.join("Chain.java"), source + "}\n")?;
    compile::java(&folder, 8, std::slice::from_ref(&bench.classes))
}
