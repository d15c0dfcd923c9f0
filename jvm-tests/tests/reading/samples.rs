//! Public recordings of other producers, from the folder that `JFR_SAMPLES` names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, skip};

use crate::support::{convert, event_counts, list, printed};

const FAST_SLOW: &str = "FastSlow_2024_01_16_180855.jfr.gz";

fn with_samples(test: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let Some(folder) = std::env::var_os("JFR_SAMPLES").map(PathBuf::from) else {
        skip("JFR_SAMPLES is not set");
        return Ok(());
    };
    test(&folder)
}

#[test]
fn every_file_has_the_events_that_the_jdk_counts() -> Result<()> {
    with_samples(|folder| {
        let (table, mut expected) =
            (fs::read_to_string(folder.join("counts.tsv"))?, BTreeMap::<_, BTreeMap<_, u64>>::new());
        for line in table.lines().skip(1) {
            let [file, event, count] =
                line.split('\t').collect::<Vec<_>>().try_into().ok().context("a bad line")?;
            expected.entry(file).or_default().insert(event.to_owned(), count.parse()?);
        }
        ensure!(expected.len() >= 13, "{:?}", expected.keys());
        for (file, counts) in expected {
            let found = event_counts(&folder.join(file))?;
            ensure!(found == counts, "{file}: {found:?}, expected {counts:?}");
            let summary = jvmprof("summary").arg(folder.join(file)).run()?;
            ensure!(summary.messages().is_empty(), "{summary}");
        }
        Ok(())
    })
}

#[test]
fn a_file_that_the_jdk_refuses_for_an_empty_pool_is_read_and_repaired() -> Result<()> {
    with_samples(|folder| {
        let profile = convert("", &folder.join(FAST_SLOW))?;
        ensure!(profile.total() == 1012, "{profile}");
        let repair = jvmprof("jfr repair").arg(folder.join(FAST_SLOW)).arg("out.jfr").run()?;
        let samples = printed(Jdk::newest(), &["--events", "jdk.ExecutionSample"], &repair.path("out.jfr"))?;
        ensure!(samples.len() == 1012, "{}", samples.len());
        Ok(())
    })
}

#[test]
fn format_0_9_is_refused_by_its_version() -> Result<()> {
    with_samples(|folder| jvmprof("summary").arg(folder.join("8u60.jfr")).fails(1, &["format 0.9"]).map(drop))
}

#[test]
fn batched_wall_samples_count_one_by_one() -> Result<()> {
    with_samples(|folder| {
        let unzipped =
            crate::support::shell(r#"gzip -dc "$1" >wall.jfr"#, &folder.join("wall.jfr.gz")).run()?;
        let batches =
            printed(Jdk::newest(), &["--events", "profiler.WallClockSample"], &unzipped.path("wall.jfr"))?;
        let expected: u64 = batches.iter().filter_map(|batch| batch["values"]["samples"].as_u64()).sum();
        let profile = convert("--wall", &folder.join("wall.jfr.gz"))?;
        ensure!(
            expected > batches.len() as u64 && profile.total() == expected,
            "expected {expected}: {profile}"
        );
        Ok(())
    })
}

#[test]
fn collections_of_old_jdks_are_all_listed() -> Result<()> {
    with_samples(|folder| {
        for file in ["full_gc_cms.jfr", "full_gc_g1.jfr", "flush_incremental_metadata.jfr"]
            .map(|name| folder.join(name))
        {
            let report = jvmprof("jfr gc --json").arg(&file).run()?.json()?;
            let collections = list(&report["collections"]);
            ensure!(collections.len() as u64 == event_counts(&file)?["jdk.GarbageCollection"], "{report}");
        }
        Ok(())
    })
}
