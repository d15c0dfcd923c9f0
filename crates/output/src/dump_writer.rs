//! Writes the rolling buffer to a new file when a condition of `dumpon` holds, within the cool-down and the cap on files.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use jvmprof_control::{Message, Severity};
use jvmprof_model::{Batch, Sink};
use jvmprof_options::{ConditionalDumps, Options, ViewOptions};
use nix::unistd::{AccessFlags, access};

use crate::diagnostics::Diagnostics;
use crate::dump_conditions::{Capacity, ConditionWatch};
use crate::export::{Export, Snapshot};
use crate::file::OutputFile;
use crate::host::lock;
use crate::writer_thread::WriterThread;

/// A dump that takes longer is reported as stalled, and the next one may begin.
const WRITE_TIMEOUT: Duration = Duration::from_secs(600);

/// What the conditions need to know beyond the event stream.
pub struct Readings {
    /// The time on the sample clock.
    pub now: Duration,
    pub process_cpu: Duration,
    /// A clause for the log, if the JVM has run out of memory since the last readings.
    pub out_of_memory: Option<&'static str>,
}

/// The cool-down and the cap on files. The one dump for an `OutOfMemoryError` ignores the cool-down, and the other
/// conditions leave the last file to it.
struct Quota {
    cooldown: Duration,
    files_left: usize,
    reserves_a_file: bool,
    next_allowed: Duration,
}

#[derive(Debug, PartialEq)]
enum Refusal {
    Cooldown,
    NoFileLeft,
}

impl Quota {
    fn new(dumps: &ConditionalDumps) -> Self {
        Self {
            cooldown: dumps.cooldown,
            files_left: dumps.max_files,
            reserves_a_file: dumps.awaits_out_of_memory() && dumps.max_files > 1,
            next_allowed: Duration::ZERO,
        }
    }

    fn take(&mut self, now: Duration, is_out_of_memory: bool) -> Result<(), Refusal> {
        self.reserves_a_file &= !is_out_of_memory;
        if now < self.next_allowed && !is_out_of_memory {
            return Err(Refusal::Cooldown);
        }
        if self.files_left <= self.reserves_a_file.into() {
            return Err(Refusal::NoFileLeft);
        }
        (self.files_left, self.next_allowed) = (self.files_left - 1, now + self.cooldown);
        Ok(())
    }
}

/// The state of the thread that writes the dumps.
pub(crate) struct DumpWriter {
    dumps: ConditionalDumps,
    view_options: ViewOptions,
    diagnostics: Arc<Diagnostics>,
    /// What `%n` stands for in the next file.
    sequence: usize,
}

impl DumpWriter {
    /// The folder is checked when the run starts, because the first dump may be weeks away.
    fn check_folder(&mut self) -> Result<()> {
        let path = std::path::absolute(self.dumps.file.expand(std::process::id(), 0).map_err(Error::msg)?)?;
        let folder = path.parent().unwrap_or(&path);
        access(folder, AccessFlags::W_OK).map_err(|error| {
            let (error, user) = (std::io::Error::from(error), nix::unistd::geteuid());
            anyhow!(
                "cannot write dumps in {}: {error} (the JVM runs as uid {user}); choose another path with dumpfile=",
                folder.display()
            )
        })
    }

    fn write(&mut self, cause: &str, snapshot: &Snapshot) -> Result<()> {
        let (host, ConditionalDumps { file, format, .. }) = (&self.diagnostics.host, &self.dumps);
        let output = OutputFile::open_new(&**host, file, *format, self.sequence)
            .with_context(|| format!("{cause}, but the rolling buffer was not written"))?;
        self.sequence += 1;
        let text = format!("{cause}, so the rolling buffer was written to {}", output.name);
        let mut export = Export::new(host.clone(), Instant::now() + WRITE_TIMEOUT, Arc::default());
        export.write_snapshot(snapshot, vec![output], &self.view_options);
        let messages = export.finish();
        if messages.iter().all(|message| message.severity != Severity::Error) {
            // The run keeps only so many warnings, so these lines go to the log alone.
            host.log(&Message { severity: Severity::Warning, text });
        }
        messages.into_iter().for_each(|message| self.diagnostics.report(message));
        Ok(())
    }
}

pub(crate) struct Dumper {
    pub thread: WriterThread<DumpWriter>,
    /// Only the collector thread takes this lock.
    state: Mutex<(ConditionWatch, Quota)>,
    diagnostics: Arc<Diagnostics>,
}

impl Dumper {
    pub fn start(
        options: &Options,
        capacity: Capacity,
        diagnostics: &Arc<Diagnostics>,
        deadline: Instant,
    ) -> Result<Self> {
        let (dumps, view_options) = (options.dumps.clone(), options.view.clone());
        let state = Mutex::new((ConditionWatch::new(&dumps.conditions, capacity)?, Quota::new(&dumps)));
        let writer = DumpWriter { dumps, view_options, diagnostics: diagnostics.clone(), sequence: 0 };
        let thread = WriterThread::spawn("jvmprof-dump", "a dump for dumpon", writer, diagnostics)?;
        thread.ask(DumpWriter::check_folder).wait(deadline).context("dumpon cannot start")?;
        Ok(Self { thread, state, diagnostics: diagnostics.clone() })
    }

    pub fn watch(&self, batch: &Batch) {
        let watch = &mut lock(&self.state).0;
        batch.events().for_each(|event| watch.accept(event));
    }

    /// Starts a dump if one is due. `snapshot` may pass further batches to [`Self::watch`].
    pub fn poll(
        &self,
        Readings { now, process_cpu, out_of_memory }: Readings,
        snapshot: impl FnOnce() -> Snapshot,
    ) {
        let mut state = lock(&self.state);
        let (watch, quota) = &mut *state;
        watch.read_cpu(now, process_cpu);
        let Some(cause) = out_of_memory.map(String::from).or(watch.take_cause()) else { return };
        let outcome = quota.take(now, out_of_memory.is_some());
        drop(state);
        match outcome {
            Err(Refusal::Cooldown) => {}
            Err(Refusal::NoFileLeft) => self.diagnostics.warn(
                "a condition of dumpon holds again, but dumpmax allows it no more files in this run".into(),
            ),
            Ok(()) => {
                let snapshot = snapshot();
                // This dump covers whatever else has happened until now.
                lock(&self.state).0.take_cause();
                if !self.thread.post(move |writer| writer.write(&cause, &snapshot)) {
                    self.diagnostics
                        .warn("a dump for dumpon was left out, because the earlier ones have stalled".into());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Refusal::*;
    use super::*;

    fn outcomes(options: &str, requests: &[(u64, bool)]) -> Vec<Result<(), Refusal>> {
        let mut quota = Quota::new(&Options::parse(&format!("maxage=1m,{options}")).unwrap().dumps);
        let take = |&(second, is_out_of_memory)| quota.take(Duration::from_secs(second), is_out_of_memory);
        requests.iter().map(take).collect()
    }

    #[test]
    fn dumps_respect_the_cooldown_and_the_cap_on_files() {
        let requests = [5, 14, 15, 16, 30].map(|second| (second, false));
        assert_eq!(
            outcomes("dumpon=cpu:50%,dumpcooldown=10,dumpmax=2", &requests),
            [Ok(()), Err(Cooldown), Ok(()), Err(Cooldown), Err(NoFileLeft)]
        );
    }

    #[test]
    fn an_out_of_memory_error_gets_a_file_whatever_came_before() {
        let options = "dumpon=cpu:50%;oom,dumpcooldown=10,dumpmax=2";
        assert_eq!(outcomes(options, &[(0, false), (1, true)]), [Ok(()), Ok(())]);
        assert_eq!(
            outcomes(options, &[(0, false), (20, false), (21, true)]),
            [Ok(()), Err(NoFileLeft), Ok(())]
        );
        assert_eq!(
            outcomes(options, &[(0, true), (20, false), (40, false)]),
            [Ok(()), Ok(()), Err(NoFileLeft)]
        );
    }
}
