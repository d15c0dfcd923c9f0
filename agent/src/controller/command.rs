//! A command from an agent string, a launcher or the Java API, and the files that it names.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use jvmprof_control::Message;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_options::{Action, Format, Options, Target};
use jvmprof_output::{Failure, Host, OutputFile, spawn_task};

/// Makes an output for the standard output of a command's caller.
pub type Console = Box<dyn Fn(Format) -> Result<OutputFile> + Send>;

/// Tells a launcher that its run or live view has ended, and what went wrong in it.
pub type EndCallback = Box<dyn FnOnce(&[Message]) + Send>;

pub struct Command {
    pub options: Options,
    pub outputs: Vec<OutputFile>,
    pub console: Console,
    /// Whether the caller's standard output will still be there when the run that this command starts ends.
    pub console_outlives_run: bool,
    /// Set by a launcher that stays connected for as long as its run or live view lasts.
    pub on_end: Option<EndCallback>,
    /// Whether the command's one output is for a live view, which needs a run of its own only if none is on.
    pub is_live_view: bool,
    /// Where the run gets its counters from, with `fdtransfer`.
    pub counter_source: Option<CounterSource>,
}

impl Command {
    pub fn new(options: Options, outputs: Vec<OutputFile>, console: Console) -> Self {
        Self {
            options,
            outputs,
            console,
            console_outlives_run: false,
            on_end: None,
            is_live_view: false,
            counter_source: None,
        }
    }
}

/// Opens the outputs that `options` name, with the JVM's own rights. `next_sequence` is what `%n` stands for in the
/// next run. With `must_be_empty`, a run leaves a file alone that an earlier JVM has written.
pub fn open_outputs(
    host: &Arc<dyn Host>,
    options: &Options,
    console: &Console,
    (next_sequence, must_be_empty): (usize, bool),
    deadline: Instant,
) -> Result<Vec<OutputFile>> {
    let starts = matches!(options.action, Some(Action::Start | Action::Resume));
    let sequence = next_sequence.saturating_sub(usize::from(!starts));
    let mut targets = if options.action.is_some() { options.targets()? } else { Vec::new() };
    // IntelliJ IDEA passes all the options of a run with `version`.
    let writes_jfr = starts || matches!(options.action, Some(Action::Stop | Action::Dump));
    targets.retain(|target| target.format != Format::Jfr || writes_jfr);
    let open = |Target { file, format }| {
        let Some(pattern) = file else { return console(format) };
        let (name, own_host) = (pattern.as_typed().to_owned(), host.clone());
        // On a mount that hangs, so does `open`.
        let opened = spawn_task(&**host, "jvmprof-open", move || {
            let output = OutputFile::open(&*own_host, &pattern, format, sequence)?;
            if starts { output.claim(&*own_host, must_be_empty) } else { Ok(output) }
        });
        opened.wait(deadline).map_err(|failure| match failure {
            Failure::TimedOut => {
                anyhow!("cannot open {name}: its file system does not answer; choose another path with file=")
            }
            failure => failure.into(),
        })
    };
    targets.into_iter().map(open).collect()
}
