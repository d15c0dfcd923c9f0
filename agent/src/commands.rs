//! The agent's actions, and the state that they change.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use jvmprof_options::{Action, Format, Options, Target};

use crate::engine::Engine;
use crate::jvmti::Jni;
use crate::outputs::Output;
use crate::run::{self, Run};
use crate::sync::lock;
use crate::vm::Vm;
use crate::{log, threads};

/// How long a JVM that is ending waits for the outputs, as on a disk that hangs.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(20);

static RUN: Mutex<Option<Run>> = Mutex::new(None);

/// Carries out an agent string.
pub fn execute_here(vm: &'static Vm, options: &Options) -> Result<()> {
    match options.action {
        None => {}
        Some(Action::Version) => println!("{}", env!("CARGO_PKG_VERSION")),
        Some(Action::Start) => {
            let mut run = lock(&RUN);
            if run.is_some() {
                bail!("the profiler is already running");
            }
            let mut targets = options.targets()?;
            if targets.is_empty() {
                targets.push(Target { file: None, format: Format::DEFAULT_TEXT });
            }
            let outputs = targets.iter().map(|target| Output::open(target, 0)).collect::<Result<_>>()?;
            let (engine, message) = Engine::choose(options);
            *run = Some(Run::start(vm, options, engine, outputs, None)?);
            log::write(message.level, &message.text);
        }
        Some(_) => bail!("this action is not supported"),
    }
    Ok(())
}

pub fn on_vm_init(vm: &Vm, jni: &Jni) {
    vm.on_live(jni);
    if threads::is_open()
        && let Err(error) = run::meet_live_vm(vm, jni)
    {
        log::error(&format!("{error:#}"));
    }
}

pub fn on_vm_death() {
    run::VM_IS_ENDING.store(true, Ordering::Release);
    if lock(&RUN).take().is_some_and(|run| run.stop(PATIENCE_AT_EXIT).is_none()) {
        log::error("the outputs were not written in time, and may be incomplete");
    }
}
