//! `jit` on printed compilations, on unusual names and locales, and on histories that could mislead.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk};
use serde_json::{Value, json};

use crate::support::{list, number, shell};

on_every_jdk!(ends: printed_compilations_agree_with_the_xml_log_of_the_same_run);

const LOG: [&str; 3] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log"];

fn recompiled(jdk: &'static Jdk) -> Jvm {
    let flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Recompiled::*"];
    Jvm::new(jdk, "Recompiled").flags(flags)
}

/// Runs `jit` on a log with these elements.
fn jit_of(flags: &str, elements: &str) -> Result<Finished> {
    let log = format!("<hotspot_log time_ms='1'>\n{elements}<hotspot_log_done stamp='9.000'/>\n");
    shell(&format!(r#"printf %s "$1" | $P jit {flags} -"#), log.as_ref()).run()
}

fn nmethod(id: u32, method: &str, stamp: &str) -> String {
    format!(
        "<nmethod compile_id='{id}' method='{method}' insts_offset='0' stub_offset='{id}' stamp='{stamp}'/>\n"
    )
}

fn printed_compilations_agree_with_the_xml_log_of_the_same_run(jdk: &'static Jdk) -> Result<()> {
    let unified = (jdk.version >= 11).then_some("-Xlog:jit+compilation=debug:file=unified.log");
    let run = recompiled(jdk).flags(LOG).flag("-XX:+PrintCompilation").flags(unified).run()?;
    std::fs::write(run.path("printed.log"), "a line of the application\n".repeat(100) + &run.stdout)?;
    let history = |file: &str| -> Result<BTreeSet<String>> {
        let all = jvmprof("jit --json -m Recompiled.").arg(run.path(file)).run()?.json()?;
        let compilations = list(&all["compilations"]).iter();
        ensure!(compilations.clone().all(|it| it["start_ns"] != 0), "{all:#}");
        let name =
            |it: &Value| it["method"].as_str().and_then(|name| name.split('(').next()).map(String::from);
        let invalidations = list(&all["setbacks"]).iter().filter(|it| it["kind"] == "invalidation");
        let rows = compilations.map(|it| json!([it["id"], name(it), it["tier"], it["osr"]]).to_string());
        Ok(rows.chain(invalidations.map(|it| format!("{} invalidated", it["id"]))).collect())
    };
    let expected = history("out.log")?;
    ensure!(expected.len() > 10, "{expected:?}");
    for file in ["printed.log"].into_iter().chain(unified.map(|_| "unified.log")) {
        let found = history(file)?;
        ensure!(found == expected, "{file}: {found:?}, expected {expected:?}");
    }
    shell(r#"tail -n +101 "$1" | $P summary -"#, &run.path("printed.log"))
        .fails(1, &["jvmprof jit"])
        .map(drop)
}

#[test]
fn names_with_spaces_and_brackets_stay_whole() -> Result<()> {
    let methods = ["a.Spec adds (two) items (I)V", "a.Spec$sorts (fast)$1 invoke (La/Spec$sorts (fast)$1;)V"];
    let log = nmethod(1, methods[0], "0.1") + &nmethod(2, methods[1], "0.2");
    let overview = jit_of("", &log)?;
    for name in ["a.Spec.adds (two) items (tier 4)", "a.Spec$sorts (fast)$1.invoke (tier 4)"] {
        ensure!(overview.stdout.contains(name), "{overview}");
    }
    ensure!(list(&jit_of("--json -m items", &log)?.json()?["compilations"]).len() == 1);

    let stacks = "a/Spec.adds (two) items;a/Spec$sorts (fast)$1.invoke;work (lib/x.py:3) 1";
    let dotted = shell(r#"echo "$1" | $P convert --dot - -"#, stacks.as_ref()).run()?;
    ensure!(dotted.stdout.trim_end() == stacks.replace("a/", "a."), "{dotted}");
    Ok(())
}

#[test]
fn times_are_read_with_any_locales_decimal_mark() -> Result<()> {
    for stamp in ["1.250", "1,250", "1\u{66b}250"] {
        let all = jit_of("--json", &nmethod(1, "A b ()V", stamp))?.json()?;
        ensure!(all["compilations"][0]["start_ns"] == 1_250_000_000, "{stamp}: {all:#}");
    }
    Ok(())
}

#[test]
fn a_repeated_deoptimisation_is_one_line_with_a_count() -> Result<()> {
    let trap = |index| format!("<uncommon_trap compile_id='1' reason='class_check' stamp='2.{index:03}'/>\n");
    let log = nmethod(1, "A b ()V", "1.000") + &(1..=30).map(trap).collect::<String>();
    let run = jit_of("-m A.b", &log)?;
    let lines: Vec<_> = run.stdout.lines().filter(|line| line.contains("deoptimised")).collect();
    ensure!(lines == ["   2.001 s  #1 deoptimised: class_check (30 times, the last at 2.030 s)"], "{run}");
    ensure!(jit_of("--json", &log)?.json()?["deoptimisations"] == 30);
    Ok(())
}

#[test]
fn a_trivial_method_is_not_stuck_and_invalidations_come_before_recompilations() -> Result<()> {
    let run = recompiled(Jdk::newest()).agent("start,jit,interval=1ms,file=out.jfr").run()?;
    let jit = |flags: &str| jvmprof(&format!("jit {flags}")).arg(run.path("out.jfr")).run();
    let getter = jit("-m Recompiled.getValue")?;
    ensure!(getter.stdout.contains("at tier 1") && getter.stdout.contains("below tier 4"), "{getter}");
    let stuck = &jit("--json")?.json()?["stuck"];
    ensure!(!stuck.to_string().contains("getValue"), "{stuck:#}");

    let (all, text) = (jit("--json -m Recompiled.phased")?.json()?, jit("-m Recompiled.phased")?);
    let replaced: Vec<_> =
        list(&all["compilations"]).windows(2).filter(|pair| pair[0]["tier"] == 4).collect();
    ensure!(
        !replaced.is_empty() && list(&all["compilations"]).is_sorted_by_key(|it| it["id"].as_u64()),
        "{all:#}"
    );
    for pair in replaced {
        let [old, new] = [number(&pair[0]["id"])?, number(&pair[1]["id"])?];
        let [invalidated, compiled] =
            [format!("#{old} invalidated"), format!("#{new} at")].map(|it| text.stdout.find(&it));
        ensure!(invalidated.is_some() && invalidated < compiled, "{text}");
    }
    Ok(())
}
