//! Compares `jvmprof heap` with hprof-analyzer, on a large synthetic dump and on that of a Spring Boot service.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::process::run_tool;
use jvm_tests::shop::Shop;
use jvm_tests::{Finished, paths};

use crate::reading::cost;
use crate::statistics::Estimate;
use crate::verdict::{Verdict, check_target};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const PEER: &str = "hprof-analyzer";
const PEER_VERSION: &str = "0.3.2";
const DUMP: &str = "large.hprof";

fn install_peer() -> Result<PathBuf> {
    let root = paths::workspace().join(".cache/tools");
    let program = root.join("bin").join(PEER);
    if !program.exists() {
        eprintln!("installing {PEER} {PEER_VERSION}");
        run_tool(
            Command::new(env!("CARGO"))
                .args(["install", "--locked", PEER, "--version", PEER_VERSION, "--root"])
                .arg(root),
        )?;
    }
    Ok(program)
}

fn large_heap(bench: &Bench, shape: &str, objects: &str) -> Result<Finished> {
    bench.jvm("LargeHeap").flags(["-Xmx3g", "-XX:+UseG1GC"]).args([shape, objects, DUMP]).run()
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let peer = install_peer()?;
    let (large, tenth) =
        (large_heap(bench, "sessions", "10000000")?, large_heap(bench, "sessions", "1000000")?);
    let (chain, shop) = (large_heap(bench, "chain", "50000000")?, Shop::dump_after(bench.jdk, 600)?);
    let variants = [
        ("10 million objects", "jvmprof", large.path(DUMP)),
        ("10 million objects", PEER, large.path(DUMP)),
        ("Spring Boot", "jvmprof", shop.path("shop.hprof")),
        ("Spring Boot", PEER, shop.path("shop.hprof")),
        ("1 million objects", "jvmprof", tenth.path(DUMP)),
        ("A chain of 50 million", "jvmprof", chain.path(DUMP)),
    ];
    // Each result has the elapsed seconds, the CPU seconds and the peak memory.
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, |(_, tool, dump)| {
        let program = if *tool == PEER {
            Program::new(&peer).arg(dump).arg("out.html")
        } else {
            jvmprof("heap -f out.html").arg(dump)
        };
        let start = Instant::now();
        cost(program).map(|[cpu, memory]| [start.elapsed().as_secs_f64(), cpu, memory])
    })?;
    let found = jvmprof("heap").under(["prlimit", "--stack=1048576"]).arg(chain.path(DUMP)).run()?.stdout;
    ensure!(found.contains("in 50,000,000 LargeHeap$Link, held by static LargeHeap.chain"), "{found}");

    let column =
        |variant: usize, metric: usize| Vec::from_iter(results[variant].iter().map(|costs| costs[metric]));
    let row = |(variant, (name, tool, dump)): (usize, &(&str, &str, PathBuf))| {
        let [elapsed, cpu, memory] = [0, 1, 2].map(|metric| Estimate::mean(&column(variant, metric)));
        let dump = format!("{name}, {} MB", fs::metadata(dump)?.len() / 1_000_000);
        Ok(vec![dump, tool.to_string(), format!("{elapsed:.2}"), format!("{cpu:.2}"), memory.to_string()])
    };
    let rows = variants.iter().enumerate().map(row).collect::<Result<Vec<_>>>()?;
    table::print(
        "A heap dump to an HTML report",
        &["Dump", "Tool", "Time (s)", "CPU (s)", "Peak memory (MiB)"],
        &rows,
    );
    let ratio =
        |variant, reference, metric| Estimate::ratio(&column(variant, metric), &column(reference, metric));
    Ok(vec![
        check_target(ratio(0, 1, 0), 0.33, "hprof-analyzer's time for 10 million objects"),
        check_target(ratio(0, 1, 2), 1.0, "its memory for them"),
        check_target(ratio(2, 3, 0), 0.33, "its time for Spring Boot"),
        check_target(ratio(2, 3, 2), 1.0, "its memory for that"),
        check_target(ratio(0, 4, 0), 12.0, "the time for a tenth of the objects"),
    ])
}
