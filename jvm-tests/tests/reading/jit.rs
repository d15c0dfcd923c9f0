//! `jit`, from the agent, from compile logs and from the JDK's recorder.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, paths, tolerance};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{list, number, printed, shell, with_recorder};

on_every_jdk!(a_forced_compilation_history_is_reported);
on_every_jdk!(ends: a_log_that_a_kill_has_cut_off_keeps_its_compilations);
on_every_jdk!(newest:
    an_attach_sees_what_is_compiled_from_then_on,
    the_agent_agrees_with_the_log_of_the_same_run,
);

const LOG: [&str; 3] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log"];
const AGENT: &str = "start,jit,interval=1ms,file=out.jfr";

fn history(jdk: &'static Jdk) -> Jvm {
    let commands = [
        "quiet",
        "exclude,History::excluded",
        "inline,History::outer",
        "inline,History::inner",
        "dontinline,History::refused",
        "dontinline,History::surprised",
        "dontinline,History::caller",
    ];
    Jvm::new(jdk, "History").flag("-Xbatch").flags(commands.map(|it| format!("-XX:CompileCommand={it}")))
}

fn jit(flags: &str, file: &Path) -> Result<Finished> {
    jvmprof(&format!("jit {flags}")).arg(file).run()
}

fn findings(flags: &str, file: &Path) -> Result<Value> {
    jit(&format!("--json {flags}"), file)?.json()
}

/// The tier of each compilation of a method, without on-stack replacements.
fn tiers(findings: &Value, method: &str) -> Vec<u64> {
    let own =
        list(&findings["compilations"]).iter().filter(|it| it["method"] == method && it["osr"] == false);
    own.filter_map(|it| it["tier"].as_u64()).collect()
}

fn at_tier_4(findings: &Value) -> Result<&Value> {
    let found = list(&findings["compilations"]).iter().find(|it| it["tier"] == 4 && it["osr"] == false);
    found.with_context(|| format!("{findings:#}"))
}

fn calls(compilation: &Value) -> Vec<String> {
    let words = |call: &Value| format!("{} {} {}", call["depth"], call["method"], call["decision"]);
    list(&compilation["calls"]).iter().map(|call| words(call).replace('"', "")).collect()
}

fn has_the_forced_calls(compilation: &Value) -> Result<()> {
    let calls = calls(compilation);
    let expected =
        ["0 History.outer(I)I inlined", "1 History.inner(I)I inlined", "0 History.refused(I)I refused"];
    ensure!(expected.iter().all(|call| calls.iter().any(|it| it == call)), "{calls:#?}");
    Ok(())
}

fn the_agent_agrees_with_the_log_of_the_same_run(jdk: &'static Jdk) -> Result<()> {
    let sources = ["CallGraph", "Cpu", "Kinds"]
        .map(|it| paths::workspace().join(format!("jvm-tests/workloads/{it}.java")));
    let run = Jvm::new(jdk, "Compiles").agent(AGENT).flags(LOG).args(["-d", "."]).args(sources).run()?;
    let (ours, log) = (findings("", &run.path("out.jfr"))?, findings("", &run.path("out.log"))?);
    for (ours, log) in list(&ours["by_tier"]).iter().zip(list(&log["by_tier"])) {
        // A compiler's last task may end after the agent has.
        let (count, truth) = (number(&ours["count"])?, number(&log["count"])?);
        ensure!(count.abs_diff(truth) <= (truth / 50).max(1), "{ours} against {log}");
    }
    let by_id = |findings: &Value| -> BTreeMap<_, _> {
        let with_code = list(&findings["compilations"]).iter().filter(|it| !it["code_size"].is_null());
        // The log numbers hidden classes in its own way.
        let named = with_code.filter(|it| it["method"].as_str().is_some_and(|name| !name.contains("Lambda")));
        named
            .map(|it| (it["id"].as_u64(), json!([it["method"], it["tier"], it["osr"], it["code_size"]])))
            .collect()
    };
    let (seen, logged) = (by_id(&ours), by_id(&log));
    ensure!(seen.len() > 500, "only {} compilations", seen.len());
    for (id, compilation) in seen {
        ensure!(logged.get(&id) == Some(&compilation), "{compilation} against {:?}", logged.get(&id));
    }
    ensure!(
        number(&ours["queues"][0]["peak_length"])? > 0 && number(&log["queues"][0]["longest_wait_ns"])? > 0
    );
    let used = number(&ours["code_cache"]["capacity"])? - number(&ours["code_cache"]["least_free"])?;
    ensure!((number(&ours["by_tier"][2]["code_size"])?..100 << 20).contains(&used), "{used} bytes are used");
    let events = printed(Jdk::newest(), &["--events", "jvmprof.Compilation"], &run.path("out.jfr"))?;
    ensure!(events.len() == list(&ours["compilations"]).len());
    Ok(())
}

fn a_forced_compilation_history_is_reported(jdk: &'static Jdk) -> Result<()> {
    let run = history(jdk).agent(AGENT).flags(LOG).run()?;
    let (recording, log) = (run.path("out.jfr"), run.path("out.log"));
    let with_samples = format!("--samples {}", recording.display());
    for (flags, file) in [("", &recording), (&with_samples, &log)] {
        let all = findings(flags, file)?;
        ensure!(
            tiers(&all, "History.excluded(I)I").is_empty() && tiers(&all, "History.größe(I)I").len() == 2
        );
        ensure!(
            tiers(&all, "History.surprised(I)I") == [3, 4]
                && all["stuck"][0]["method"] == "History.excluded(I)I"
        );
        let surprised = findings("--method history::SURPRISED", file)?;
        let id = &at_tier_4(&surprised)?["id"];
        let is_its = |deopt: &Value| deopt["id"] == *id && deopt["kind"] == "invalidation";
        ensure!(list(&surprised["setbacks"]).iter().any(is_its), "{surprised:#}");
    }
    let told = jit(&format!("{with_samples} --method History.*ed"), &log)?;
    for words in ["not compilable: excluded by", "deoptimised: unstable_if in History.surprised at bci 1"] {
        ensure!(told.stdout.contains(words), "{told}");
    }
    let caller = findings("--method History.caller", &log)?;
    let caller = at_tier_4(&caller)?;
    has_the_forced_calls(caller)?;
    ensure!(calls(caller).contains(&"2 java.lang.Integer.bitCount(I)I intrinsic".into()), "{caller:#}");
    ensure!(caller["eliminated_allocations"] == 1 && caller["eliminated_locks"] == 1, "{caller:#}");
    Ok(())
}

fn an_attach_sees_what_is_compiled_from_then_on(jdk: &'static Jdk) -> Result<()> {
    let mut jvm = history(jdk).arg("wait").spawn()?;
    let (pid, file) = (jvm.pid(), jvm.path("out.jfr"));
    jvm.wait_for("ready")?;
    jvmprof(&format!("start --jit {pid} -f")).arg(&file).run()?;
    jvm.proceed()?;
    jvm.wait_for("done")?;
    jvmprof(&format!("stop {pid}")).run()?;
    let all = findings("", &file)?;
    ensure!(tiers(&all, "History.surprised(I)I") == [3, 4] && list(&all["notes"]).len() == 1, "{all:#}");
    ensure!(list(&all["compilations"]).iter().all(|it| it["id"] != 1), "{all:#}");
    jvm.wait()?.successful().map(drop)
}

fn a_log_that_a_kill_has_cut_off_keeps_its_compilations(jdk: &'static Jdk) -> Result<()> {
    let mut jvm = history(jdk).flags(LOG).arg("wait").spawn()?;
    jvm.wait_for("ready")?;
    jvm.proceed()?;
    jvm.wait_for("done")?;
    jvm.signal(Signal::SIGKILL)?;
    let run = jvm.wait()?;
    let parts = format!("/tmp/hs_c*_pid{}.log", run.pid());
    let joined = shell(
        &format!("cat $1 {parts} | $P jit --json -m History.caller - && rm {parts}"),
        &run.path("out.log"),
    );
    has_the_forced_calls(at_tier_4(&joined.run()?.json()?)?)?;
    let all = findings("", &run.path("out.log"))?;
    ensure!(
        tiers(&all, "History.caller(I)I") == [3, 4] && all["notes"].to_string().contains("cut short"),
        "{all:#}"
    );
    Ok(())
}

#[test]
fn a_method_held_at_a_tier_has_its_time_there_and_two_runs_stand_side_by_side() -> Result<()> {
    let held = |tier| {
        let flags =
            [format!("-XX:TieredStopAtLevel={tier}"), "-XX:CompileCommand=dontinline,Cpu::spin".into()];
        Jvm::new(Jdk::newest(), "Split").flags(flags).agent(AGENT).arg("700").run()
    };
    let runs = [held(2)?, held(3)?];
    let both = |flags| jvmprof(flags).args(runs.each_ref().map(|run| run.path("out.jfr"))).run();
    let json = both("jit --json")?.json()?;
    for (all, tier) in [(&json[0], 2), (&json[1], 3)] {
        let millis = |tier: usize| number(&all["cpu"][tier]["ns"]).map(|nanos| nanos / 1_000_000);
        tolerance::share_at_least(millis(tier)?, (0..=4).map(millis).sum::<Result<_>>()?, 0.9)?;
        let stuck = &all["stuck"][0];
        ensure!(stuck["method"].to_string().contains("Cpu.spin"), "{stuck}");
        ensure!(stuck["detail"].to_string().contains(&format!("at tier {tier}")), "{stuck}");
    }
    let text = both("jit")?;
    let row =
        text.stdout.lines().find(|line| line.starts_with("  tier 2, C1 with counters")).unwrap_or_default();
    let counts: Vec<u64> = row[26..].split("  ").filter_map(|cell| cell.trim().parse().ok()).collect();
    ensure!(
        json!(counts) == json!([json[0]["by_tier"][1]["count"], json[1]["by_tier"][1]["count"]]),
        "{text}"
    );
    Ok(())
}

#[test]
fn the_jdks_recorder_gives_inlining_and_deoptimisations_unless_its_threshold_hides_them() -> Result<()> {
    let jdk = Jdk::newest();
    let usual = findings("", &with_recorder(history(jdk)).run()?.path("jdk.jfr"))?;
    ensure!(usual["notes"].to_string().contains("threshold hides"), "{}", usual["notes"]);

    let settings = "jdk.Compilation#threshold=0ms,jdk.CompilerInlining#enabled=true,jdk.CompilerQueueUtilization#period=50ms";
    let run = history(jdk).flag(format!("-XX:StartFlightRecording=filename=jdk.jfr,{settings}")).run()?;
    let (file, all) = (run.path("jdk.jfr"), findings("", &run.path("jdk.jfr"))?);
    ensure!(
        !all["notes"].to_string().contains("threshold") && all["queues"][1]["peak_length"].is_u64(),
        "{}",
        all["notes"]
    );
    ensure!(list(&all["compilations"]).len() == printed(jdk, &["--events", "jdk.Compilation"], &file)?.len());
    has_the_forced_calls(at_tier_4(&findings("-m History.caller", &file)?)?)?;
    let told = jit("-m surprised", &file)?;
    ensure!(told.stdout.contains("deoptimised: unstable_if in History.surprised"), "{told}");
    Ok(())
}

#[test]
fn a_log_may_be_gzipped_or_saved_on_windows_and_other_files_are_refused() -> Result<()> {
    let run = history(Jdk::newest()).flags(LOG).run()?;
    let read = |filter: &str| shell(&format!("{filter} <$1 | $P jit --json -"), &run.path("out.log"));
    let clean = read("cat").run()?.json()?;
    ensure!(read("gzip").run()?.json()? == clean && read(r"sed 's/$/\r\n/'").run()?.json()? == clean);
    read("echo 'a;b 1'").fails(1, &["has no compilations", "--jit", "LogCompilation"])?;
    read("echo '<?xml version=\"1.0\"?><project/>'").fails(1, &["<hotspot_log>"]).map(drop)
}
