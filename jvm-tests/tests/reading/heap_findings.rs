//! `heap` names the holder of each planted leak, and the waste.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jvm_tests::heap::{analyse, class_row, holders};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Collapsed, Finished, Jdk, on_every_jdk, paths, tolerance};
use serde_json::{Value, json};

use crate::support::{list, number};

on_every_jdk!(each_kind_of_holder_is_named);
on_every_jdk!(ends: the_dump_at_an_out_of_memory_error_names_the_thread_and_the_method);

/// `before.hprof` lacks the images and half of the sessions of `after.hprof`.
static GROWING: LazyLock<Finished> = LazyLock::new(|| {
    let steps = "sessions=5000 pinned=1000 events=500000 waste=20000 dump=before.hprof sessions=5000 images=200 dump=after.hprof";
    holders(Jdk::newest(), steps).run().expect("the workload runs")
});

fn suspect<'a>(summary: &'a Value, class: &str) -> Result<&'a Value> {
    let found = list(&summary["suspects"]).iter().find(|suspect| suspect["class"] == class);
    found.with_context(|| format!("{class} is no suspect: {:#}", summary["suspects"]))
}

fn each_kind_of_holder_is_named(jdk: &'static Jdk) -> Result<()> {
    let steps = "sessions=20000 events=200000 pages=4000 local=3000 thread_locals=12 loaders=15 dump=a.hprof";
    let run = holders(jdk, steps).run()?;
    let (summary, text) =
        (analyse(&run.path("a.hprof"), "")?, jvmprof("heap").arg(run.path("a.hprof")).run()?.stdout);
    let first = text.lines().nth(1).unwrap_or_default();
    ensure!(
        first.ends_with("%) in 20,000 Holders$Session, held by static Holders$Registry.sessions (a HashMap)"),
        "{text}"
    );

    let frame = format!("Holders.hoard:{}", paths::marked_line("Holders", "hoard")?);
    let expected = [
        (
            "Holders$Session",
            20_000,
            json!(["static Holders$Registry.sessions (java.util.HashMap)", "value (Holders$Session)"]),
        ),
        ("Holders$Event", 200_000, json!(["static Holders$Registry.events (Holders$Event)"])),
        (
            "float[]",
            3000,
            json!([
                "thread \"hoarder-é中\"",
                frame,
                "local variable (java.util.ArrayList)",
                "element (float[])"
            ]),
        ),
        (
            "long[]",
            4099,
            json!([
                "static Holders$Registry.CACHE (Holders$Cache)",
                "Holders$Cache.pages (java.util.concurrent.ConcurrentHashMap)",
                "value (java.util.ArrayList)",
                "element (long[])"
            ]),
        ),
    ];
    for (class, count, path) in expected {
        let found = suspect(&summary, class)?;
        ensure!(found["count"] == count && found["path"] == path, "{found:#}");
    }
    // A session's key, its node and its share of the table take less than 80 bytes.
    let sessions = class_row(&summary, "Holders$Session").context("no sessions")?[2];
    ensure!(
        (sessions..sessions + 80 * 20_000).contains(&number(&summary["suspects"][0]["retained"])?),
        "{summary}"
    );
    ensure!(suspect(&summary, "Holders$Event")?["retained"] == 200_000 * 24, "{text}");
    ensure!(
        text.contains(&format!(
            "held by a local variable of {frame} in thread \"hoarder-é中\" (an ArrayList)"
        )),
        "{text}"
    );

    let buffers = suspect(&summary, "int[]")?["held_by"].as_str().unwrap_or_default();
    ensure!(buffers.starts_with("thread-local Holders$Registry.BUFFER in thread \"worker-"), "{buffers}");
    let thread_locals = json!([
        { "held_by": "thread-local Holders$Registry.BUFFER (int[])", "count": 12, "bytes": 12 * 400_016 },
        { "held_by": "stale thread-local (char[])", "count": 1, "bytes": 400_016 },
    ]);
    ensure!(list(&summary["thread_locals"])[..2] == *list(&thread_locals), "{:#}", summary["thread_locals"]);

    let [leak] = list(&summary["class_loaders"]) else { anyhow::bail!("{:#}", summary["class_loaders"]) };
    ensure!(
        leak["count"] == 15 && leak["closed"] == 15 && leak["duplicate_class"] == "Holders$Module",
        "{leak:#}"
    );
    ensure!(leak["held_by"] == "static Holders$Registry.modules (a java.util.ArrayList)", "{leak:#}");
    tolerance::near(number(&leak["retained"])?, 15 * 200_000, 0.05)
}

fn the_dump_at_an_out_of_memory_error_names_the_thread_and_the_method(jdk: &'static Jdk) -> Result<()> {
    let flags = ["-Xmx32m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=a.hprof"];
    let run = holders(jdk, "overflow").flags(flags).spawn()?.wait()?;
    let text = jvmprof("heap").arg(run.path("a.hprof")).run()?.stdout;
    let first = text.lines().nth(1).unwrap_or_default();
    ensure!(
        first.contains(" long[], held by a local variable of Holders.overflow:")
            && first.contains("thread \"main\""),
        "{text}"
    );
    Ok(())
}

#[test]
fn a_map_of_evenly_filled_lists_is_one_suspect_with_the_class_of_their_elements() -> Result<()> {
    let run = holders(Jdk::newest(), "pages=1 even_pages=49 dump=a.hprof").run()?;
    let first = &analyse(&run.path("a.hprof"), "")?["suspects"][0];
    ensure!(
        first["class"] == "long[]" && first["count"] == 5000 && list(&first["path"]).len() == 4,
        "{first:#}"
    );
    Ok(())
}

#[test]
fn waste_is_charged_to_its_fields_and_no_output_has_a_value() -> Result<()> {
    let summary = analyse(&GROWING.path("after.hprof"), "")?;
    for (kind, holder, count) in [
        ("duplicate_strings", "Holders$Session.password (java.lang.String)", 11_000 - 1..=11_000),
        ("empty_collections", "Holders$Cart.items (java.util.ArrayList)", 20_000..=20_000),
        ("oversized_collections", "Holders$Cart.items (java.util.ArrayList)", 200..=200),
        ("boxed_numbers", "static Holders$Registry.prices (java.util.ArrayList)", 20_000..=20_000),
    ] {
        let first =
            &list(&summary["waste"]).iter().find(|waste| waste["kind"] == kind).context(kind)?["holders"][0];
        ensure!(first["held_by"] == holder && count.contains(&number(&first["count"])?), "{kind}: {first}");
    }
    let run = jvmprof("heap --top 1000 -f a.collapsed -f a.pprof").arg(GROWING.path("after.hprof")).run()?;
    let pprof = String::from_utf8_lossy(&std::fs::read(run.path("a.pprof"))?).into_owned();
    for output in [summary.to_string(), run.stdout.clone(), run.text("a.collapsed")?, pprof] {
        ensure!(
            output.contains("Holders$Session") && !output.contains("hunter2") && !output.contains("4111111"),
            "{output}"
        );
    }
    let asked = jvmprof("heap --values").arg(GROWING.path("after.hprof")).run()?.stdout;
    ensure!(asked.contains(" copies of \"hunter2-пароль\""), "{asked}");
    Ok(())
}

#[test]
fn the_collapsed_dominator_tree_adds_up_to_the_heap_and_to_each_suspect() -> Result<()> {
    let run = jvmprof("heap --json -f a.collapsed").arg(GROWING.path("after.hprof")).run()?;
    let (summary, tree) = (run.json()?, run.collapsed("a.collapsed")?);
    ensure!(tree.total() == number(&summary["totals"]["reachable"]["bytes"])?, "{}", summary["totals"]);
    let map = "java.util.HashMap in static Holders$Registry.sessions";
    ensure!(tree.count_in(map) == number(&suspect(&summary, "Holders$Session")?["retained"])?, "{tree}");
    let payloads = |tree: &Collapsed| {
        tree.count(|line| line.has_calls(&[map, "Holders$Session", "byte[] in Holders$Session.payload"]))
    };
    ensure!(payloads(&tree) == 10_000 * 1016, "{tree}");
    Ok(())
}

#[test]
fn a_class_pattern_shows_each_holder_of_its_objects() -> Result<()> {
    let dump = GROWING.path("after.hprof");
    for pattern in ["Session", "holders$SESSION", "*ess*n"] {
        let summary = analyse(&dump, &format!("--class {pattern}"))?;
        let found: Vec<_> =
            list(&summary["suspects"]).iter().take(2).map(|it| json!([it["count"], it["held_by"]])).collect();
        let expected = json!([
            [10_000, "static Holders$Registry.sessions (a java.util.HashMap)"],
            [1000, "static Holders$Registry.pinned (a java.util.Collections$SynchronizedSet)"]
        ]);
        ensure!(found == list(&expected) && class_row(&summary, "byte[]").is_none(), "{pattern}: {found:?}");
    }
    jvmprof("heap --class Sessio")
        .arg(&dump)
        .fails(1, &["'Sessio'", "'*Sessio*' would match Holders$Session"])
        .map(drop)
}

#[test]
fn two_dumps_show_who_holds_the_growth() -> Result<()> {
    let compare = |flags: &str| {
        jvmprof(flags).args(["before.hprof", "after.hprof"].map(|name| GROWING.path(name))).run()
    };
    let summary = compare("heap --json")?.json()?;
    let grown: Vec<_> = list(&summary["suspects"])
        .iter()
        .map(|it| json!([it["class"], it["growth"]["count"], it["count"]]))
        .collect();
    // The events are the largest holder, but have not grown.
    ensure!(grown == list(&json!([["Holders$Session", 5000, 10_000], ["byte[]", 200, 200]])), "{grown:?}");
    ensure!(summary["classes"][0]["name"] == "byte[]", "{}", summary["classes"][0]);
    let text = compare("heap")?.stdout;
    ensure!(
        text.lines().nth(1).is_some_and(
            |line| line.contains("in 5,000 more Holders$Session") && line.contains("Registry.sessions")
        ),
        "{text}"
    );
    let selected = compare("heap --json --class Session")?.json()?;
    ensure!(
        list(&selected["suspects"]).len() == 1 && selected["suspects"][0]["growth"]["count"] == 5000,
        "{selected}"
    );
    Ok(())
}

#[test]
fn a_recording_of_the_same_jvm_says_where_each_suspect_was_allocated() -> Result<()> {
    let run = holders(Jdk::newest(), "sessions=30000 images=1000 dump=a.hprof")
        .agent("start,alloc=16k,live,file=out.jfr")
        .run()?;
    let summary = analyse(&run.path("a.hprof"), &format!("--recording {}", run.path("out.jfr").display()))?;
    for (class, marker) in [("Holders$Session", "session"), ("byte[]", "image")] {
        let sites = &suspect(&summary, class)?["allocated_at"];
        let line = format!(":{}", paths::marked_line("Holders", marker)?);
        ensure!(
            list(sites).len() == 1 && sites[0].as_str().is_some_and(|site| site.ends_with(&line)),
            "{class}: {sites}"
        );
    }
    Ok(())
}
