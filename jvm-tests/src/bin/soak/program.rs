//! The programs of `workloads/soak`, and their results without a profiler.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use jvm_tests::{Finished, Jdk, Jvm, compile, paths};

use crate::trial::Trial;

/// Debian's build of it is for Java 11.
const H2: &str = "/usr/share/java/h2.jar";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum)]
pub enum Program {
    Javac,
    H2,
    Unloading,
    Redefinition,
    Deoptimisation,
    Threads,
    VirtualThreads,
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("no program is hidden").get_name())
    }
}

impl Program {
    pub fn check_needs(self) -> Result<()> {
        ensure!(self != Self::H2 || Path::new(H2).exists(), "{H2} is missing; install Debian's libh2-java");
        Ok(())
    }

    pub fn runs_on(self, jdk: &Jdk) -> bool {
        match self {
            Self::H2 => jdk.version >= 11,
            Self::VirtualThreads => jdk.version >= 21,
            _ => true,
        }
    }

    pub fn jvm(self, jdk: &'static Jdk) -> Result<Jvm> {
        let shared = [compile::workloads()?, compile::bench_workloads()?];
        let own = compile::java(&paths::workloads().join("soak"), 8, &shared)?;
        let jvm = |class| {
            shared.iter().fold(Jvm::new(jdk, class).class_path(&own), Jvm::class_path).flag("-Xmx512m")
        };
        Ok(match self {
            Self::Javac => jvm("SoakJavac"),
            Self::H2 => jvm("SoakH2").class_path(H2),
            Self::Unloading => jvm("SoakUnloading"),
            Self::Redefinition => {
                let class = "SoakRedefinition";
                jvm(class).flag(format!("-javaagent:{}", compile::java_agent(class)?.display()))
            }
            Self::Deoptimisation => jvm("SoakDeoptimisation"),
            Self::Threads => jvm("SoakThreads"),
            Self::VirtualThreads => {
                jvm("SoakVirtualThreads").class_path(compile::virtual_thread_workloads()?)
            }
        })
    }
}

/// The result of a program's first round, and then every one that differed from it.
pub fn results(run: &Finished) -> Vec<String> {
    run.stdout.lines().filter_map(|line| line.strip_prefix("result=")).map(str::to_owned).collect()
}

/// A program, and its JDK if the result depends on that.
type Key = (Program, Option<u32>);

/// Results without a profiler, each made when it is first needed.
pub struct Baselines(HashMap<Key, OnceLock<Result<String>>>);

impl Baselines {
    pub fn of(trials: &[Trial]) -> Self {
        Self(trials.iter().map(|trial| (key(trial), OnceLock::new())).collect())
    }

    pub fn result(&self, trial: &Trial) -> Result<&str> {
        let run_unprofiled = || {
            // One round ends soonest without C2.
            let run = trial.program.jvm(trial.jdk)?.flag("-XX:TieredStopAtLevel=1").run()?;
            let [result] = results(&run).try_into().map_err(|_| anyhow!("expected one result\n{run}"))?;
            Ok(result)
        };
        let result = self.0[&key(trial)].get_or_init(run_unprofiled);
        result.as_deref().map_err(|error| anyhow!("without the profiler: {error:#}"))
    }
}

fn key(trial: &Trial) -> Key {
    (trial.program, (trial.program == Program::Javac).then_some(trial.jdk.version))
}
