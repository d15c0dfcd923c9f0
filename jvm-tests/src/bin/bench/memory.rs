//! Peak resident memory added, through the final write.

use anyhow::Result;

use crate::Bench;
use crate::contender::DEFAULT_INTERVAL;
use crate::report::{AddedAmount, Verdict};

/// A child's peak starts from its parent's, so the heap also has to outweigh this program.
const FIXED_HEAP: [&str; 3] = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"];
const WORK_MILLIS: &str = "2500";

const FIGURE: AddedAmount =
    AddedAmount { title: "Peak resident memory (MiB)", default_rounds: 5, target: 0.5 };

pub fn measure(bench: &Bench) -> Result<Verdict> {
    FIGURE.compare(bench, |contender| {
        let jvm = bench.jvm("MixedWork").flags(FIXED_HEAP).arg(WORK_MILLIS);
        Ok(contender.run(bench, DEFAULT_INTERVAL, jvm)?.peak_resident_kib as f64 / 1024.0)
    })
}
