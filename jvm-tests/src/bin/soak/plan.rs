//! Plans the trials: which workload runs on which JDK and garbage collector.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use jvm_tests::Jdk;

use crate::Settings;
use crate::trial::Trial;
use crate::workload::Workload;

pub const COLLECTORS: [&str; 5] = ["Serial", "Parallel", "G1", "Z", "Shenandoah"];

pub fn trials(settings: &Settings) -> Result<Vec<Trial>> {
    for &version in &settings.jdk {
        ensure!(Jdk::find(version).is_some(), "JDK {version} is not installed");
    }
    let programs = if settings.programs.is_empty() { Workload::value_variants() } else { &settings.programs };
    programs.iter().try_for_each(|workload| workload.check_prerequisites())?;
    let is_chosen = |collector: &&str| {
        settings.collector.is_empty()
            || settings.collector.iter().any(|name| name.eq_ignore_ascii_case(collector))
    };

    let mut trials = Vec::new();
    for jdk in Jdk::all().iter().filter(|jdk| settings.jdk.is_empty() || settings.jdk.contains(&jdk.version))
    {
        for collector in COLLECTORS.into_iter().filter(is_chosen) {
            let Some(flags) = jdk.collector(collector)? else { continue };
            for &workload in programs.iter().filter(|workload| workload.runs_on(jdk)) {
                trials.push(Trial { workload, jdk, collector, flags: flags.clone() });
            }
        }
    }
    Ok(if settings.slice { slice(programs, &trials) } else { trials })
}

/// Picks one trial for each workload, preferring the JDK and the collector that have been picked least so
/// far.
fn slice(programs: &[Workload], trials: &[Trial]) -> Vec<Trial> {
    let mut chosen: Vec<Trial> = Vec::new();
    for &workload in programs {
        let uses = |trial: &&Trial| {
            chosen.iter().filter(|other| other.jdk.version == trial.jdk.version).count()
                + chosen.iter().filter(|other| other.collector == trial.collector).count()
        };
        let best = trials.iter().filter(|trial| trial.workload == workload).min_by_key(uses).cloned();
        chosen.extend(best);
    }
    chosen
}
