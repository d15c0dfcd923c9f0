//! The agent as a whole: one controller and one log, which every entry point shares.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Error, Result};
use jvmprof_control::{Message, Severity};
use jvmprof_options::{FileName, LogLevel, Options};
use jvmprof_output::{Host, OutputFile, open_without_blocking, spawn_task};

use crate::controller::{self, Console, Controller, Exit, Timeouts, failure};
use crate::hooks::exit;
use crate::host::AgentHost;
use crate::log::Log;
use crate::memory::ALLOCATOR;
use crate::profiled_jvm::ThisProcess;
use crate::spawn::spawn;
use crate::vm::Vm;

pub struct Agent {
    pub controller: Controller,
    pub log: Arc<Log>,
    host: Arc<dyn Host>,
}

/// This is a static because the JVM's entry points and callbacks take no argument of ours.
static AGENT: OnceLock<Agent> = OnceLock::new();

impl Agent {
    pub fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    pub fn get_or_init(log: &Arc<Log>) -> &'static Self {
        AGENT.get_or_init(|| {
            let finish = || _ = Self::get().map(|agent| agent.on_exit(Exit::Abrupt));
            if let Err(error) = exit::watch(|work| spawn("jvmprof-exit", work), finish).context(
                "cannot register an exit handler, so only JFR files will be written if the JVM exits abruptly",
            ) {
                log.write(&Message { severity: Severity::Warning, ..failure(&error) });
            }
            let host: Arc<dyn Host> = Arc::new(AgentHost(log.clone()));
            let controller = Controller::new(Box::new(ThisProcess), host.clone(), Timeouts::DEFAULT);
            Self { controller, log: log.clone(), host }
        })
    }

    /// Applies a command's `log=` and its log level.
    pub fn configure_log(&self, options: &Options, level: LogLevel) {
        self.log.set_level(level);
        let open = |pattern: FileName| {
            let path = pattern.expand(std::process::id(), 0).map_err(Error::msg)?;
            let file = open_without_blocking(&path, "log", File::options().create(true).append(true))?;
            Ok(Arc::new(file))
        };
        let Some(pattern) = options.log.clone() else { return };
        let opened = spawn_task(&*self.host, "jvmprof-open", move || open(pattern));
        match opened.wait(Instant::now() + Timeouts::DEFAULT.open) {
            Ok(file) => self.log.set_file(file),
            Err(error) => self.log.write(&failure(&error.into())),
        }
    }

    /// Opens the outputs that `options` name, with the JVM's own rights. With `must_be_empty`, a run leaves a file alone
    /// that an earlier JVM has written.
    pub fn open_outputs(
        &self,
        options: &Options,
        console: &Console,
        must_be_empty: bool,
    ) -> Result<Vec<OutputFile>> {
        let (sequence, deadline) = (self.controller.next_sequence(), Instant::now() + Timeouts::DEFAULT.open);
        controller::open_outputs(&self.host, options, console, (sequence, must_be_empty), deadline)
    }

    pub fn on_vm_init(&self, sampling_outcome: Result<()>) {
        let failed = sampling_outcome.err().map(|error| failure(&error));
        failed.into_iter().chain(self.controller.on_vm_init()).for_each(|message| self.log.write(&message));
        self.log.flush();
    }

    pub fn on_exit(&self, exit: Exit) {
        Vm::get().map(if exit == Exit::Orderly { Vm::on_vm_death } else { Vm::forbid_calls });
        self.controller.on_exit(exit);
        if ALLOCATOR.take_shortage() {
            let text =
                "the process had no memory left to write the outputs; raise ulimit -v or ulimit -d".into();
            self.log.write(&Message { severity: Severity::Error, text });
        }
        self.log.flush();
        if exit == Exit::Orderly {
            exit::stop_watching();
            Vm::get().map(Vm::await_detached);
        }
    }
}
