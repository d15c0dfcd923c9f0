//! Native allocations and leaks get their bytes, whichever function and allocator they come from.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, compile, on_every_jdk, skip, tolerance};

use crate::support::Showing;
use crate::support::census::all_of;

on_every_jdk!(leaks_stand_out_from_far_larger_traffic);
on_every_jdk!(ends: every_function_is_counted_once);

const WAYS: [&str; 8] =
    ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "new", "new_array", "mmap"];
const SIZE: u64 = 3 << 16;

fn leaking(jdk: &'static Jdk, rounds: u32) -> Result<Jvm> {
    let allows_unsafe = (jdk.version >= 23).then_some("--sun-misc-unsafe-memory-access=allow");
    let jvm = Jvm::with_plugin(jdk, "NativeLeaks")?.flags(allows_unsafe).flag("-XX:MaxDirectMemorySize=1g");
    Ok(jvm.arg(compile::native("allocators.cpp")?).arg(rounds.to_string()))
}

fn converted(run: &Finished, flags: &str) -> Result<Collapsed> {
    jvmprof(&format!("convert --total {flags}")).arg(run.path("out.jfr")).arg("-").run()?.stacks()
}

fn count_every_function(jvm: Jvm) -> Result<()> {
    let calls = WAYS.iter().flat_map(|way| [format!("keep_{way}={SIZE}"), format!("drop_{way}={SIZE}")]);
    let run = jvm
        .agent("start,nativemem,leak,tail=0,total,file=out.jfr,file=leaks.collapsed")
        .arg(compile::native("allocators.cpp")?)
        .args(calls)
        .arg(format!("keep_through_failures={SIZE}"))
        .run()?;
    ensure!(run.reported("keep_through_failures")? == 1, "{run}");
    let (recording, leaks) = (run.recording("out.jfr")?, run.collapsed("leaks.collapsed")?);
    let check = |function: String, leaked: u64| {
        let allocated = recording.amount(|seen| {
            seen.kind == "profiler.Malloc"
                && seen.stack.has(&function)
                && seen.stack.has_calls(&["NativeCalls.main", "Plugin.call"])
        });
        let found = (allocated, leaks.count_in(&function));
        (
            function,
            if found == (SIZE, leaked) {
                Ok(())
            } else {
                Err(anyhow::anyhow!("{found:?} were allocated and leaked"))
            },
        )
    };
    all_of(WAYS.iter().flat_map(|way| [check(format!("keep_{way}"), SIZE), check(format!("drop_{way}"), 0)]))
        .showing(&recording)?;
    // A `realloc` that fails leaves its block allocated.
    ensure!((SIZE..SIZE + 4096).contains(&leaks.count_in("keep_through_failures")), "{leaks}");
    Ok(())
}

fn every_function_is_counted_once(jdk: &'static Jdk) -> Result<()> {
    count_every_function(Jvm::with_plugin(jdk, "NativeCalls")?)
}

fn count_with_allocator(library: &str) -> Result<()> {
    let path = PathBuf::from(format!("/usr/lib/{}-linux-gnu/{library}", std::env::consts::ARCH));
    if !path.exists() {
        skip(&format!("{library} is not installed"));
        return Ok(());
    }
    count_every_function(Jvm::with_plugin(Jdk::newest(), "NativeCalls")?.env("LD_PRELOAD", path))
}

#[test]
fn every_function_is_counted_once_with_jemalloc() -> Result<()> {
    count_with_allocator("libjemalloc.so.2")
}

#[test]
fn every_function_is_counted_once_with_tcmalloc() -> Result<()> {
    count_with_allocator("libtcmalloc_minimal.so.4")
}

/// The bytes that a method of `NativeLeaks` has asked for itself. While the JVM links that method's calls it also fills its
/// pool of arena chunks, with up to a megabyte that it frees only some seconds later.
fn requested_in(leaks: &Collapsed, method: &str) -> u64 {
    let method = format!("NativeLeaks.{method}");
    let allocates = |frame: &String| frame == "keep_calloc" || frame.contains("Unsafe.allocateMemory");
    let is_arena = |frame: &String| frame == "Arena::grow";
    leaks.count(|line| {
        line.has(&method) && line.frames.iter().any(allocates) && !line.frames.iter().any(is_arena)
    })
}

fn leaks_stand_out_from_far_larger_traffic(jdk: &'static Jdk) -> Result<()> {
    const ROUNDS: u32 = 1000;
    let run = leaking(jdk, ROUNDS)?
        .agent("start,nativemem=4k,leak,tail=0,total,file=out.jfr,file=leaks.collapsed")
        .run()?;
    let (leaked, traffic) = (run.reported("leaked")?, run.reported("traffic")?);
    for leaks in [run.collapsed("leaks.collapsed")?, converted(&run, "--leak")?] {
        for way in ["throughUnsafe", "throughBuffer", "throughJni"] {
            tolerance::near(requested_in(&leaks, way), leaked, 0.01).showing(&leaks)?;
        }
        // The state of zlib's inflater has about 7 KB.
        ensure!(leaks.count_in("NativeLeaks.throughInflater") > 7000 * u64::from(ROUNDS), "{leaks}");
        ensure!(requested_in(&leaks, "traffic") < traffic / 1000, "{leaks}");
    }
    let allocated = converted(&run, "--nativemem")?;
    tolerance::near(allocated.count_in("NativeLeaks.traffic"), traffic, 0.01).showing(&allocated)?;

    let summary = jvmprof("summary --leak").arg(run.path("out.jfr")).run()?;
    let first_lines: String = summary.stdout.lines().take(12).collect();
    let names = |way: &str| first_lines.contains(way);
    ensure!(
        ["throughUnsafe", "throughBuffer", "throughInflater", "Plugin.call"].into_iter().all(names),
        "{summary}"
    );
    Ok(())
}

#[test]
fn blocks_far_smaller_than_the_interval_get_their_bytes() -> Result<()> {
    // The traffic gives 12,500 samples, so 5% are six standard deviations.
    let run = leaking(Jdk::newest(), 4000)?
        .agent("start,nativemem=64k,nofree,total,file=out.jfr,file=out.collapsed")
        .run()?;
    for profile in [run.collapsed("out.collapsed")?, converted(&run, "--nativemem")?] {
        tolerance::near(profile.count_in("NativeLeaks.traffic"), run.reported("traffic")?, 0.05)
            .showing(&profile)?;
    }
    ensure!(!run.recording("out.jfr")?.counts.contains_key("profiler.Free"));
    jvmprof("summary --leak").arg(run.path("out.jfr")).fails(1, &["nofree"]).map(drop)
}

#[test]
fn more_leaks_than_can_be_tracked_are_thinned_fairly() -> Result<()> {
    const MAX_TRACKED: u64 = 1 << 15;
    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCalls")?.arg(compile::native("allocators.cpp")?);
    let jvm = jvm.args(["keep_malloc=50000000", "keep_many=100000"]);
    let run = jvm.agent("start,nativemem=1k,leak,tail=0,total,file=out.jfr,file=leaks.collapsed").run()?;
    let (recording, leaks) = (run.recording("out.jfr")?, run.collapsed("leaks.collapsed")?);
    let allocated = recording.amount(|seen| seen.stack.has("keep_many"));
    ensure!(
        allocated > 1024 * MAX_TRACKED && recording.counts["jvmprof.NativeLeak"] <= MAX_TRACKED,
        "{recording}"
    );
    // A large block is never thinned out.
    ensure!(leaks.count_in("keep_malloc") == 50_000_000, "{leaks}");
    tolerance::near(leaks.count_in("keep_many"), allocated, 0.05).showing(&leaks)
}

#[test]
fn young_blocks_are_no_leaks() -> Result<()> {
    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCalls")?.arg(compile::native("allocators.cpp")?);
    let jvm = jvm.args([&format!("keep_malloc={SIZE}"), "pause", &format!("keep_calloc={SIZE}")]);
    let started = std::time::Instant::now();
    let mut jvm =
        jvm.agent("start,nativemem=64k,leak,tail=50%,total,file=out.jfr,file=leaks.collapsed").spawn()?;
    jvm.wait_for("paused")?;
    std::thread::sleep(started.elapsed() * 2);
    let run = jvm.wait()?.successful()?;
    let leaked = |leaks: Collapsed| ["keep_malloc", "keep_calloc"].map(|function| leaks.count_in(function));
    ensure!(leaked(run.collapsed("leaks.collapsed")?) == [SIZE, 0]);
    ensure!(leaked(converted(&run, "--leak")?) == [SIZE, 0]);
    ensure!(leaked(converted(&run, "--leak --tail 0")?) == [SIZE, SIZE]);
    Ok(())
}
