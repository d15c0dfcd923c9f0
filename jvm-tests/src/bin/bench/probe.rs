//! Runs the workload `SampleCost` under several profilers at once, in turns of a fraction of a second.

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::{Result, ensure};
use jvm_tests::{Jvm, Running, compile};

use crate::contender::{Contender, RECORDING};
use crate::{Bench, build_folder, rotation};

/// In a virtual machine the cost of an interrupt drifts from second to second. Short slices share the drift out.
const SLICE: Duration = Duration::from_millis(60);
const SLICES: u32 = 10;
/// Unmeasured work that leaves a collector as many samples to handle at a slice's start as are left at its end.
const LEAD_IN: Duration = Duration::from_millis(20);
/// How long each probe runs in a round.
pub const WINDOW: Duration = SLICE.saturating_mul(SLICES);

/// The executor's five frames, `Chain.run` and `SampleCost.spin`.
const FRAMES_AROUND_CHAIN: u16 = 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Entrant {
    Contender(Contender),
    BareSignal,
}

impl fmt::Display for Entrant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Contender(contender) => contender.fmt(out),
            Self::BareSignal => out.write_str("bare signal"),
        }
    }
}

/// What one probe saw in one round. Times are in microseconds.
pub struct Window {
    pub gaps: f64,
    pub left_out: f64,
    pub other_threads: f64,
    pub samples: u64,
    pub whole_stacks: u64,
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

    /// Gives each entrant a new JVM, and returns their windows in the same order.
    pub fn round(&self, entrants: &[(Entrant, Duration)]) -> Result<Vec<Window>> {
        let jvms = entrants.iter().map(|&(entrant, interval)| self.start(entrant, interval));
        let mut jvms = jvms.collect::<Result<Vec<_>>>()?;
        for slice in 0..SLICES as usize {
            for index in rotation(slice, jvms.len()) {
                jvms[index].proceed()?;
                // Waiting polls, which would disturb the probe.
                thread::sleep(SLICE + LEAD_IN);
                jvms[index].wait_for("ready")?;
            }
        }
        jvms.into_iter().zip(entrants).map(|(jvm, &(entrant, _))| finish(entrant, jvm)).collect()
    }

    /// The workload, which runs one lead-in and one slice for each line of its input.
    pub fn jvm(&self, lead_in: Duration, slice: Duration) -> Jvm {
        let never_inlined = ["Chain::called*", "SampleCost::spin"];
        self.bench
            .jvm("SampleCost")
            .class_path(&self.chain)
            .flags(["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet"])
            .flags(never_inlined.map(|name| format!("-XX:CompileCommand=dontinline,{name}")))
            .args([lead_in, slice].map(|time| time.as_nanos().to_string()))
    }

    fn start(&self, entrant: Entrant, interval: Duration) -> Result<Running> {
        let jvm = self.jvm(LEAD_IN, SLICE);
        let jvm = match entrant {
            Entrant::Contender(contender) => contender.equip(self.bench, interval, jvm)?,
            Entrant::BareSignal => jvm.arg(&self.bare_signal).arg(interval.as_nanos().to_string()),
        };
        let mut running = jvm.spawn()?;
        running.wait_for("ready")?;
        Ok(running)
    }
}

fn finish(entrant: Entrant, jvm: Running) -> Result<Window> {
    let jvm = jvm.wait()?.successful()?;
    let (samples, whole_stacks) = match entrant {
        Entrant::BareSignal | Entrant::Contender(Contender::NoProfiler) => (jvm.reported("signals")?, 0),
        Entrant::Contender(profiler) => {
            let mut recording = jvm.recording(RECORDING)?;
            recording.samples.retain(|sample| sample.thread.name == "probe");
            ensure!(!recording.samples.is_empty(), "{profiler} recorded no sample of the probe\n{jvm}");
            let whole = recording
                .count(|sample| sample.stack.has("spin") && sample.stack.has("java.lang.Thread.run"));
            (recording.samples.len() as u64, whole)
        }
    };
    let micros = |name| jvm.reported(name).map(|nanos| nanos as f64 / 1e3);
    Ok(Window {
        gaps: micros("gaps")?,
        left_out: micros("left_out")?,
        other_threads: micros("other_threads")?,
        samples,
        whole_stacks,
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
