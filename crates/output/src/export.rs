//! Writing what a run has recorded to the files that a `dump` or a `stop` names.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Format, ViewOptions};

use crate::file::OutputFile;
use crate::file_index::FileIndex;
use crate::host::{Host, spawn_task};
use crate::patterns::unmatched_patterns;
use crate::promise::{Failure, Promise};
use crate::retained::RetainedChunks;

/// If the recording's writer has stalled for this long, a report is made from the profile in memory instead.
const READ_BACK_TIMEOUT: Duration = Duration::from_secs(2);

/// A run's data at one moment. The writer threads deliver each part when they get there.
#[derive(Clone)]
pub struct Snapshot {
    pub profile: Promise<Arc<Profile>>,
    /// `None` if the run has no JFR file, or has given it back to the user.
    pub chunks: Option<Promise<RetainedChunks>>,
    pub files: Arc<FileIndex>,
    /// Whether reports cover what `maxage` and `maxsize` have kept on disk, and not the profile in memory.
    pub is_retained: bool,
    /// What the profile in memory keeps of each sample.
    pub(crate) detail: Detail,
    /// Whether `chunks` has the same samples as the profile in memory.
    pub(crate) is_recording_complete: bool,
    /// The memory for a profile that is read back from disk.
    pub(crate) memory_limit: usize,
}

/// Names what a report wants of each sample, and a profile has not kept.
fn missing_details(kept: Detail, wanted: Detail) -> Vec<&'static str> {
    let details = [
        ("threads", kept.threads, wanted.threads),
        ("line numbers", kept.lines, wanted.lines),
        ("timeline", kept.times, wanted.times),
    ];
    details
        .into_iter()
        .filter(|&(_, is_kept, is_wanted)| is_wanted && !is_kept)
        .map(|(name, ..)| name)
        .collect()
}

impl Snapshot {
    /// Lets go of the JFR file of a run that has ended, unless it is the run's rolling buffer.
    pub fn release_recording(&mut self) {
        if !self.is_retained {
            (self.chunks, self.files) = Default::default();
        }
    }

    /// The profile that reports are rendered from. It is read back from disk under a rolling buffer, and if the profile
    /// in memory lacks some of `detail`.
    pub(crate) fn report_profile(
        &self,
        host: &dyn Host,
        detail: Detail,
        deadline: Instant,
    ) -> Promise<Arc<Profile>> {
        let lacks_detail = !missing_details(self.detail, detail).is_empty();
        let Some(chunks) =
            self.chunks.clone().filter(|_| self.is_retained || self.is_recording_complete && lacks_detail)
        else {
            return self.profile.clone();
        };
        let (memory_limit, fallback) = (self.memory_limit, (!self.is_retained).then(|| self.profile.clone()));
        let patience =
            if fallback.is_some() { deadline.min(Instant::now() + READ_BACK_TIMEOUT) } else { deadline };
        spawn_task(host, "jvmprof-export", move || {
            let chunks = chunks.wait(patience).context("cannot read the recording back");
            match (chunks.and_then(|chunks| chunks.read_profile(detail, memory_limit)), fallback) {
                (Err(_), Some(in_memory)) => Ok(in_memory.wait(deadline)?),
                (read, _) => read.map(Arc::new),
            }
        })
    }
}

/// The error for an output whose writer has not finished by a deadline.
pub(crate) fn stall_message(name: &str) -> Message {
    let text = format!(
        "{name} was not written in time, and may be incomplete; its disk or its reader may have stalled"
    );
    Message { severity: Severity::Error, text }
}

/// The writes that one command has started. Each has a thread of its own, and goes on if the command gives up on it.
pub struct Export {
    host: Arc<dyn Host>,
    deadline: Instant,
    writes: Vec<(String, Promise<()>)>,
    /// The profile behind the reports, and whether a JFR file has the samples that it lacks.
    profile: Option<(Promise<Arc<Profile>>, bool)>,
    pattern_warnings: Option<Promise<Vec<Message>>>,
    /// What the reports want of each sample.
    detail: Detail,
    /// Each thread holds a clone of this for as long as it runs.
    token: Arc<()>,
}

impl Export {
    pub fn new(host: Arc<dyn Host>, deadline: Instant, token: Arc<()>) -> Self {
        Self {
            host,
            deadline,
            writes: Vec::new(),
            profile: None,
            pattern_warnings: None,
            detail: Detail::default(),
            token,
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Makes the command wait for writes that the run's own writer threads do.
    pub(crate) fn include(&mut self, writes: impl IntoIterator<Item = (String, Promise<()>)>) {
        self.writes.extend(writes);
    }

    fn spawn(
        &mut self,
        output: OutputFile,
        write: impl FnOnce(&dyn Host, &OutputFile) -> Result<()> + Send + 'static,
    ) {
        let (name, host, token) = (output.name.clone(), self.host.clone(), self.token.clone());
        let written = spawn_task(&*self.host, "jvmprof-export", move || {
            let _token = token;
            let outcome = write(&*host, &output);
            jvmprof_control::disclaim(&output.file);
            outcome
        });
        self.writes.push((name, written));
    }

    pub fn write_text(&mut self, output: OutputFile, text: String) {
        self.spawn(output, move |host, output| {
            output.replace(host, |mut file| file.write_all(text.as_bytes()))
        });
    }

    /// Copies the recording to each JFR output, and renders a report to each other one.
    pub fn write_snapshot(
        &mut self,
        snapshot: &Snapshot,
        outputs: Vec<OutputFile>,
        view_options: &ViewOptions,
    ) {
        let deadline = self.deadline;
        let (copies, reports): (Vec<_>, Vec<_>) =
            outputs.into_iter().partition(|output| output.format == Format::Jfr);
        for copy in copies.into_iter().filter(|copy| !snapshot.files.is_open_recording(copy.id)) {
            let chunks = snapshot.chunks.clone();
            self.spawn(copy, move |host, output| {
                let chunks = chunks
                    .context("the run no longer has the recording")
                    .and_then(|chunks| Ok(chunks.wait(deadline)?));
                let chunks =
                    chunks.with_context(|| format!("cannot copy the recording to {}", output.name))?;
                output.replace(host, |file| chunks.copy_to(file))
            });
        }
        if reports.is_empty() {
            return;
        }
        let detail = Detail::of(view_options, reports.iter().map(|report| report.format));
        let profile = snapshot.report_profile(&*self.host, detail, deadline);
        (self.profile, self.detail) = (Some((profile.clone(), snapshot.chunks.is_some())), detail);
        if !view_options.include.is_empty() || !view_options.exclude.is_empty() {
            let (profile, view_options) = (profile.clone(), view_options.clone());
            self.pattern_warnings = Some(spawn_task(&*self.host, "jvmprof-export", move || {
                Ok(unmatched_patterns(&*profile.wait(deadline)?, &view_options))
            }));
        }
        for report in reports {
            let (profile, view_options) = (profile.clone(), view_options.clone());
            self.spawn(report, move |host, output| {
                let profile =
                    profile.wait(deadline).with_context(|| format!("cannot write {}", output.name))?;
                output.write_report(host, &profile, &view_options)
            });
        }
    }

    fn missing_detail_warning(&self) -> Option<Message> {
        let profile = self.profile.as_ref()?.0.wait(Instant::now()).ok()?;
        let missing = missing_details(profile.detail(), self.detail);
        let text = format!(
            "the report has no {}, because this run kept only what the outputs of its start command need; next time, name this output at start, or name none",
            missing.join(" and no ")
        );
        (!missing.is_empty()).then_some(Message { severity: Severity::Warning, text })
    }

    fn overflow_warning(&self) -> Option<Message> {
        let (profile, has_recording) = self.profile.as_ref()?;
        let profile = profile.wait(Instant::now()).ok()?;
        let lacking @ 1.. = profile.accounts().iter().map(|account| account.overflow().samples).sum() else {
            return None;
        };
        let taken: u64 = profile
            .accounts()
            .iter()
            .map(|account| account.accounting())
            .map(|counts| counts.recorded + counts.dropped)
            .sum();
        let fix = if *has_recording {
            "the JFR file has them all, so use jvmprof convert for a complete report"
        } else {
            "raise memlimit=, or write JFR"
        };
        let text = format!(
            "the report lacks {lacking} of {taken} samples, because their stacks did not fit in memlimit; {fix}"
        );
        Some(Message { severity: Severity::Warning, text })
    }

    /// Waits for every write until the deadline, and returns what the caller should be told.
    pub fn finish(self) -> Vec<Message> {
        let failure = |(name, written): &(String, Promise<()>)| match written.wait(self.deadline).err()? {
            Failure::TimedOut => Some(stall_message(name)),
            Failure::Failed(text) => Some(Message { severity: Severity::Error, text }),
        };
        let mut messages: Vec<_> = self.writes.iter().filter_map(failure).collect();
        messages.extend(self.overflow_warning());
        messages.extend(self.missing_detail_warning());
        messages
            .extend(self.pattern_warnings.iter().flat_map(|warnings| warnings.wait(self.deadline)).flatten());
        messages
    }
}
