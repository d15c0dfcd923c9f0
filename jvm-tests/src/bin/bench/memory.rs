//! Measures the peak RSS that a profiler adds, including the writing of its file at the end.

use anyhow::Result;

use crate::Bench;
use crate::profiler::DEFAULT_INTERVAL;
use crate::verdict::{Overhead, Verdict};

/// A child inherits its parent's peak RSS, so the heap must be larger than this program.
const FIXED_HEAP: [&str; 3] = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"];
const WORK_MILLIS: &str = "2500";

const FIGURE: Overhead = Overhead { title: "Peak resident memory (MiB)", default_rounds: 5, target: 0.5 };

pub fn measure(bench: &Bench) -> Result<Verdict> {
    FIGURE.compare(bench, |profiler| {
        let jvm = bench.jvm("MixedWork").flags(FIXED_HEAP).arg(WORK_MILLIS);
        Ok(profiler.run(bench, DEFAULT_INTERVAL, jvm)?.peak_resident_kib as f64 / 1024.0)
    })
}
