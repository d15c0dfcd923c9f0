//! The option `code` and `jvmprof annotate`, on loops whose machine code is known.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::annotation::{
    address, agrees_with_objdump, annotate, bytes, compilations, hottest_loop, items, samples_of, text,
};
use jvm_tests::launcher::jvmprof;
use jvm_tests::paths::marked_line;
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, tolerance};
use serde_json::{Value, json};

use crate::support::census::all_of;

on_every_jdk!(the_listing_shows_what_c2_made, a_loop_is_not_called_vectorised_without_superword);
on_every_jdk!(ends: the_listing_shows_what_c1_made);

const OPTIONS: &str = "start,interval=1ms,code,file=out.jfr";
const INTERVAL: Duration = Duration::from_millis(1);

fn hot_loops(jdk: &'static Jdk, arguments: &str) -> Jvm {
    let flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,HotLoops::called*"];
    Jvm::new(jdk, "HotLoops").flags(flags).args(arguments.split(' '))
}

fn marks<'a>(compilation: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&compilation["instructions"]).iter().filter(move |it| it["mark"]["kind"] == kind)
}

fn division_is_hot_and_on_its_line(annotation: &Value) -> Result<()> {
    let (compilation, hottest) = hottest_loop(annotation, "HotLoops.calledDivide")?;
    let (instructions, line) = (items(&compilation["instructions"]), marked_line("HotLoops", "divides")?);
    let is_division = |it: &Value| ["idiv ", "sdiv "].iter().any(|name| text(&it["text"]).starts_with(name));
    let pairs: Vec<_> = instructions.windows(2).filter(|pair| is_division(&pair[0])).collect();
    let in_hot_loop =
        |it: &Value| it["loop"].as_u64().is_some_and(|it| compilation["loops"][it as usize] == *hottest);
    let hot: Vec<_> = pairs.iter().map(|pair| &pair[0]).filter(|it| in_hot_loop(it)).collect();
    ensure!(!hot.is_empty() && hot.iter().all(|it| it["line"] == line), "{hot:?}");
    ensure!(hottest["vectorisation"] == "none" && hottest["calls"] == json!([]), "{hottest}");
    // An emulator delivers interrupts only where a block of translated code starts, so there a sample tells just the loop.
    let is_emulated = std::env::var_os("JVMPROF_GUEST").is_some();
    let near = if is_emulated { samples_of([hottest]) } else { samples_of(pairs.into_iter().flatten()) };
    ensure!(2 * near > samples_of([compilation]), "{near} samples are at the division in {compilation}");
    Ok(())
}

fn idioms_are_marked(annotation: &Value) -> Result<()> {
    let (adding, vectorised) = hottest_loop(annotation, "HotLoops.calledAdd")?;
    ensure!(vectorised["vectorisation"] == "full" && vectorised["range_checks"] == 0, "{vectorised}");
    let is_addition = |it: &Value| {
        ["vpaddd ", "paddd ", "add v", ".inst"].iter().any(|name| text(&it["text"]).starts_with(name))
    };
    ensure!(marks(adding, "vector").any(is_addition), "{adding}");

    let (gathering, checked) = hottest_loop(annotation, "HotLoops.calledGather")?;
    ensure!(checked["range_checks"].as_u64() > Some(0) && checked["allocates"] == false, "{checked}");
    ensure!(marks(gathering, "uncommon_trap").any(|it| it["mark"]["reason"] == "range_check"), "{gathering}");
    ensure!(marks(gathering, "safepoint_poll").count() > 0, "no poll before the return in {gathering}");

    let (allocating, allocates) = hottest_loop(annotation, "HotLoops.calledAllocate")?;
    let paths: Vec<_> = marks(allocating, "allocation").map(|it| it["mark"]["stub"].is_null()).collect();
    ensure!(
        allocates["allocates"] == true && paths.contains(&true) && paths.contains(&false),
        "{allocating}"
    );
    Ok(())
}

fn calls_and_inlining_are_shown(annotation: &Value) -> Result<()> {
    let (caller, hottest) = hottest_loop(annotation, "HotLoops.calledCaller")?;
    ensure!(hottest["calls"] == json!(["HotLoops.calledLeaf"]), "{hottest}");
    let calls_line = marked_line("HotLoops", "calls")?;
    let is_the_call =
        |it: &Value| it["line"] == calls_line && text(&it["text"]).ends_with(" HotLoops.calledLeaf");
    ensure!(marks(caller, "call").count() > 0 && marks(caller, "call").all(is_the_call), "{caller}");
    let inlined = items(&caller["instructions"]).iter().find(|it| it["method"] == "HotLoops.inlinedMix");
    let scope = &caller["scopes"]
        [inlined.and_then(|it| it["scope"].as_u64()).context("nothing is inlined")? as usize];
    let call = &caller["scopes"][scope["caller"].as_u64().context("the scope has no caller")? as usize];
    ensure!(scope["line"] == marked_line("HotLoops", "mixes")?, "{scope}");
    ensure!(call["line"] == marked_line("HotLoops", "inlines")?, "{call}");
    ensure!(call["bytecode"] == "invokestatic HotLoops.inlinedMix:(J)J", "{call}");
    Ok(())
}

/// The workload scales once, and after an invalidation twice more.
fn each_version_has_its_own_samples(run: &Finished, annotation: &Value) -> Result<()> {
    let is_final = |compilation: &&Value| compilation["tier"] == 4 && compilation["osr_bci"].is_null();
    let mut versions: Vec<_> = compilations(annotation, "HotLoops.calledScale").filter(is_final).collect();
    versions.sort_by_key(|version| version["id"].as_u64());
    let [first, second] = versions[..] else { anyhow::bail!("there are {} versions", versions.len()) };
    let times = [run.cpu_time("scale6")?, run.cpu_time("scale8")? + run.cpu_time("scale9")?];
    let samples = [first, second].map(|version| samples_of(items(&version["instructions"])));
    tolerance::share(samples[0], samples[0] + samples[1], times[0].div_duration_f64(times[0] + times[1]))?;
    ensure!(INTERVAL * samples[0] as u32 > times[0] / 2, "{samples:?} samples for {times:?}");
    Ok(())
}

/// The addresses of a compilation's instructions in the JVM's own printout, and its bytes by address. Without hsdis, the
/// printout has bytes from JDK 13 on.
fn printed_code(printout: &str, compile_id: &Value) -> Option<(Range<u64>, HashMap<u64, u8>)> {
    let is_it = |it: &&str| it.split_whitespace().nth(2) == Some(&compile_id.to_string());
    let printed = printout.split("Compiled method").skip(1).find(is_it)?;
    let number = |text: &str| u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok();
    let (start, end) = printed.split_once(" main code")?.1.split(['[', ']']).nth(1)?.split_once(',')?;
    let rows = printed.lines().filter_map(|line| {
        let (address, words) = line.split_once(": ")?;
        Some((number(address)?..).zip(bytes(&words.replace(['|', ' '], ""))))
    });
    Some((number(start)?..number(end)?, rows.flatten().collect()))
}

fn bytes_are_those_that_the_jvm_printed(jdk: &Jdk, run: &Finished, annotation: &Value) -> Result<()> {
    let (compilation, _) = hottest_loop(annotation, "HotLoops.calledDivide")?;
    let (range, printed) =
        printed_code(&run.stdout, &compilation["id"]).context("the code was not printed")?;
    let instructions = items(&compilation["instructions"]);
    let len = instructions.iter().map(|it| text(&it["bytes"]).len() as u64 / 2).sum::<u64>();
    ensure!(range == (address(&instructions[0])..address(&instructions[0]) + len), "it printed {range:x?}");
    // The JVM goes on patching the entry barrier, which is in the prologue and on aarch64 has a word of data, and the
    // no-op after a call.
    let is_final = |it: &&Value| {
        it["scope"] != 0 && !["nop", "movk xzr", "udf"].iter().any(|name| text(&it["text"]).starts_with(name))
    };
    let is_same = |it: &&Value| {
        (address(it)..).zip(bytes(text(&it["bytes"]))).all(|(at, byte)| printed.get(&at) == Some(&byte))
    };
    let differing: Vec<_> = instructions.iter().filter(is_final).filter(|it| !is_same(it)).collect();
    ensure!(jdk.version < 13 || differing.is_empty(), "{differing:?}");
    Ok(())
}

fn every_sample_is_accounted_for(run: &Finished, annotation: &Value) -> Result<()> {
    let interpreted = items(&annotation["methods"]).iter().flat_map(|method| items(&method["versions"]));
    let interpreted = samples_of(interpreted.filter(|version| version["compilation"].is_null()));
    let parts = interpreted
        + samples_of(items(&annotation["compilations"]))
        + samples_of(items(&annotation["omitted"]));
    let outside = annotation["samples_outside_java"].as_u64().context("no count")?;
    let recording = run.recording("out.jfr")?;
    let in_java = recording.count(|sample| sample.stack.frames.iter().any(|frame| frame.is_java()));
    ensure!(
        (parts, outside) == (in_java, recording.count(|_| true) - in_java),
        "{parts} and {outside}, {in_java}"
    );
    Ok(())
}

fn the_listing_shows_what_c2_made(jdk: &'static Jdk) -> Result<()> {
    let jvm = hot_loops(jdk, "150 divide add gather allocate call scale invalidate scale scale");
    let printing = ["-XX:+UnlockDiagnosticVMOptions", "-XX:CompileCommand=print,HotLoops::calledDivide"];
    let run = jvm.flags(printing).agent(OPTIONS).run()?;
    let annotation = &annotate("", &run.path("out.jfr"))?;
    all_of([
        ("division", division_is_hot_and_on_its_line(annotation)),
        ("idioms", idioms_are_marked(annotation)),
        ("calls", calls_and_inlining_are_shown(annotation)),
        ("invalidation", each_version_has_its_own_samples(&run, annotation)),
        ("PrintAssembly", bytes_are_those_that_the_jvm_printed(jdk, &run, annotation)),
        ("objdump", agrees_with_objdump(annotation).map(drop)),
        ("accounting", every_sample_is_accounted_for(&run, annotation)),
    ])
}

fn a_loop_is_not_called_vectorised_without_superword(jdk: &'static Jdk) -> Result<()> {
    let run = hot_loops(jdk, "100 add").flag("-XX:-UseSuperWord").agent(OPTIONS).run()?;
    let annotation = annotate("--method calledAdd", &run.path("out.jfr"))?;
    let (compilation, hottest) = hottest_loop(&annotation, "HotLoops.calledAdd")?;
    ensure!(compilation["tier"] == 4 && hottest["vectorisation"] == "none", "{compilation}");
    ensure!(marks(compilation, "vector").count() == 0, "{compilation}");
    Ok(())
}

fn the_listing_shows_what_c1_made(jdk: &'static Jdk) -> Result<()> {
    let run = hot_loops(jdk, "100 add allocate call").flag("-XX:TieredStopAtLevel=1").agent(OPTIONS).run()?;
    let annotation = &annotate("", &run.path("out.jfr"))?;
    let (compilation, adding) = hottest_loop(annotation, "HotLoops.calledAdd")?;
    ensure!(compilation["tier"] == 1 && adding["vectorisation"] == "none", "{compilation}");
    ensure!(adding["has_safepoint_poll"] == true && adding["range_checks"] == 3, "{compilation}");
    // The slow paths jump back, and are no loops of their own. One more loop may clear the array.
    let (compilation, _) = hottest_loop(annotation, "HotLoops.calledAllocate")?;
    let allocating = items(&compilation["loops"]).iter().filter(|it| it["allocates"] == true);
    ensure!(allocating.count() == 1, "{}", compilation["loops"]);
    ensure!(items(&compilation["loops"]).len() <= 2, "{}", compilation["loops"]);
    agrees_with_objdump(annotation).map(drop)
}

#[test]
fn code_at_a_reused_address_keeps_its_own_samples() -> Result<()> {
    // The collector copies code a quarter of a second after its first sample, and a collection frees invalid code.
    let rounds = "scale invalidate collect collect ".repeat(4);
    let jvm = hot_loops(Jdk::newest(), &format!("500 {rounds}scale")).flag("-XX:-TieredCompilation");
    let run = jvm.flag("-XX:CompileCommand=compileonly,HotLoops::calledScale").agent(OPTIONS).run()?;
    let annotation = annotate("--method calledScale", &run.path("out.jfr"))?;
    let is_hot = |version: &&Value| samples_of([*version]) > 100;
    let versions: Vec<_> = compilations(&annotation, "HotLoops.calledScale").filter(is_hot).collect();
    let extent = |version: &Value| items(&version["instructions"]).iter().map(address).collect::<Vec<_>>();
    let extents: Vec<_> = versions.iter().map(|version| extent(version)).collect();
    let overlap = |a: &[u64], b: &[u64]| a.first() < b.last() && b.first() < a.last();
    let is_reused = |index: usize| extents[..index].iter().any(|earlier| overlap(earlier, &extents[index]));
    ensure!(
        versions.len() == 5 && (0..5).any(is_reused),
        "{:x?}",
        Vec::from_iter(extents.iter().map(|it| it[0]))
    );
    let total = samples_of(versions.iter().copied());
    versions.iter().try_for_each(|version| tolerance::share(samples_of([*version]), total, 0.2))
}

#[test]
fn a_rolling_buffer_that_has_lost_its_first_chunks_still_has_the_code() -> Result<()> {
    let run = hot_loops(Jdk::newest(), "2500 divide").agent(&format!("{OPTIONS},maxage=1s")).run()?;
    let annotation = annotate("", &run.path("out.jfr"))?;
    ensure!(
        annotation["samples"].as_u64() < Some(2000) && annotation["omitted"] == json!([]),
        "{annotation}"
    );
    division_is_hot_and_on_its_line(&annotation)
}

#[test]
fn one_attach_is_enough() -> Result<()> {
    let mut jvm = hot_loops(Jdk::newest(), "400 add pause add pause").spawn()?;
    jvm.wait_for("paused")?;
    let (pid, file) = (jvm.pid().to_string(), jvm.path("out.jfr"));
    jvmprof("start --code -i 1ms -f").arg(&file).arg(&pid).run()?;
    jvm.proceed()?;
    jvm.wait_for("paused")?;
    jvmprof("stop").arg(&pid).run()?;
    let output = jvmprof("annotate").arg(&file).run()?.stdout;
    let lines: Vec<_> = output.lines().collect();
    ensure!(lines[0].starts_with("Hottest code") && lines[0].contains(" in HotLoops.calledAdd"), "{output}");
    ensure!(
        lines[1].contains("; vectorised (") && output.contains("Line numbers are approximate"),
        "{output}"
    );
    jvm.wait()?.successful().map(drop)
}

#[test]
fn a_compile_log_adds_the_reasons_for_inlining_decisions() -> Result<()> {
    let logging = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log"];
    let run = hot_loops(Jdk::newest(), "200 call").flags(logging).agent(OPTIONS).run()?;
    let list =
        |method| jvmprof("annotate -m").arg(method).args([run.path("out.jfr"), run.path("out.log")]).run();
    let caller = list("calledCaller")?.stdout;
    ensure!(caller.contains("@10 HotLoops.inlinedMix is inlined: inline (hot)"), "{caller}");
    ensure!(caller.contains("<- HotLoops.calledLeaf is not inlined: disallowed by Compile"), "{caller}");
    let inlined = list("inlinedMix")?.stdout;
    ensure!(
        inlined.contains("HotLoops.inlinedMix, inlined into HotLoops.calledCaller (C2 tier 4"),
        "{inlined}"
    );
    ensure!(!inlined.contains("<- HotLoops.calledLeaf"), "the caller's own code is listed:\n{inlined}");
    Ok(())
}
