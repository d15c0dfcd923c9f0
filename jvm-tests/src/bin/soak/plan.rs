//! Which program runs on which JDK and collector.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use jvm_tests::Jdk;

use crate::Settings;
use crate::program::Program;
use crate::trial::Trial;

pub const COLLECTORS: [&str; 5] = ["Serial", "Parallel", "G1", "Z", "Shenandoah"];

pub fn trials(settings: &Settings) -> Result<Vec<Trial>> {
    for &version in &settings.jdk {
        ensure!(Jdk::find(version).is_some(), "JDK {version} is not installed");
    }
    let programs = if settings.programs.is_empty() { Program::value_variants() } else { &settings.programs };
    programs.iter().try_for_each(|program| program.check_needs())?;
    let is_chosen = |collector: &&str| {
        settings.collector.is_empty()
            || settings.collector.iter().any(|name| name.eq_ignore_ascii_case(collector))
    };

    let mut trials = Vec::new();
    for jdk in Jdk::all().iter().filter(|jdk| settings.jdk.is_empty() || settings.jdk.contains(&jdk.version))
    {
        for collector in COLLECTORS.into_iter().filter(is_chosen) {
            let Some(flags) = jdk.collector(collector)? else { continue };
            for &program in programs.iter().filter(|program| program.runs_on(jdk)) {
                trials.push(Trial { program, jdk, collector, flags: flags.clone() });
            }
        }
    }
    Ok(if settings.slice { slice(programs, &trials) } else { trials })
}

/// For each program, the trial whose JDK and collector the programs before it have used least.
fn slice(programs: &[Program], trials: &[Trial]) -> Vec<Trial> {
    let mut chosen: Vec<Trial> = Vec::new();
    for &program in programs {
        let uses = |trial: &&Trial| {
            chosen.iter().filter(|other| other.jdk.version == trial.jdk.version).count()
                + chosen.iter().filter(|other| other.collector == trial.collector).count()
        };
        let best = trials.iter().filter(|trial| trial.program == program).min_by_key(uses).cloned();
        chosen.extend(best);
    }
    chosen
}
