//! The workloads in `workloads/soak`, and the results that they give without a profiler.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use jvm_tests::process::run_tool;
use jvm_tests::{Finished, Jdk, Jvm, compile, paths};

use crate::trial::Trial;

/// Debian's build of the H2 database.
const H2: &str = "/usr/share/java/h2.jar";

/// The Java release that H2 was compiled for, which differs between Debian's suites.
static H2_RELEASE: LazyLock<u32> = LazyLock::new(|| {
    let listing =
        run_tool(Command::new(Jdk::newest().tool("javap")).args(["-v", "-cp", H2, "org.h2.Driver"]));
    let listing = String::from_utf8_lossy(&listing.expect("javap reads H2").stdout).into_owned();
    let major =
        listing.lines().find_map(|line| line.trim().strip_prefix("major version: ")?.parse::<u32>().ok());
    major.expect("javap prints the class file's version") - 44
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, ValueEnum)]
pub enum Workload {
    Javac,
    H2,
    Unloading,
    Redefinition,
    Deoptimisation,
    Threads,
    VirtualThreads,
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("no program is hidden").get_name())
    }
}

impl Workload {
    pub fn check_prerequisites(self) -> Result<()> {
        ensure!(self != Self::H2 || Path::new(H2).exists(), "{H2} is missing; install Debian's libh2-java");
        Ok(())
    }

    pub fn runs_on(self, jdk: &Jdk) -> bool {
        match self {
            Self::H2 => jdk.version >= *H2_RELEASE,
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

/// The results that a workload printed: that of its first round, and any later one that differed.
pub fn results(run: &Finished) -> Vec<String> {
    run.stdout.lines().filter_map(|line| line.strip_prefix("result=")).map(str::to_owned).collect()
}

/// A workload, and the JDK's version if the result depends on the JDK.
type BaselineKey = (Workload, Option<u32>);

/// Each workload's result without a profiler, computed when a trial first needs it.
pub struct Baselines(HashMap<BaselineKey, OnceLock<Result<String>>>);

impl Baselines {
    pub fn of(trials: &[Trial]) -> Self {
        Self(trials.iter().map(|trial| (key(trial), OnceLock::new())).collect())
    }

    pub fn result(&self, trial: &Trial) -> Result<&str> {
        let run_unprofiled = || {
            // The baseline needs only one round, which ends sooner without C2.
            let run = trial.workload.jvm(trial.jdk)?.flag("-XX:TieredStopAtLevel=1").run()?;
            let [result] = results(&run).try_into().map_err(|_| anyhow!("expected one result\n{run}"))?;
            Ok(result)
        };
        let result = self.0[&key(trial)].get_or_init(run_unprofiled);
        result.as_deref().map_err(|error| anyhow!("without the profiler: {error:#}"))
    }
}

fn key(trial: &Trial) -> BaselineKey {
    (trial.workload, (trial.workload == Workload::Javac).then_some(trial.jdk.version))
}
