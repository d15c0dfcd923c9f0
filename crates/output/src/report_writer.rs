//! The writers of a run's reports: every output but JFR, which is rendered from a whole profile.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jvmprof_analysis::Profile;
use jvmprof_options::ViewOptions;

use crate::file::{FileId, OutputFile};
use crate::patterns::unmatched_patterns;
use crate::promise::{Failure, Promise};
use crate::recording_writer::Shared;
use crate::writer_thread::WriterThread;

/// How long the end of a period waits for the next period's files to open.
const OPEN_TIMEOUT: Duration = Duration::from_secs(1);
/// A report's writer holds at most this many profiles, each of which may take half of `memlimit`.
const MAX_QUEUED_PROFILES: usize = 2;

/// The warning for reports of a profile that has reached its memory limit.
pub(crate) fn overflow_warning(profile: &Profile) -> Option<String> {
    profile
        .overflowed()
        .then(|| "samples with new stacks were dropped, because the profile reached memlimit; raise memlimit=, or write JFR".into())
}

struct ReportWriter {
    shared: Arc<Shared>,
    view_options: ViewOptions,
    /// The file, with its period's sequence number. It is `None` once a command has claimed the report.
    current: Option<(OutputFile, usize)>,
    next: Option<(OutputFile, usize)>,
}

impl ReportWriter {
    fn write(&self, profile: &Profile) -> Result<()> {
        let Some((output, _)) = &self.current else { return Ok(()) };
        overflow_warning(profile).into_iter().for_each(|text| self.shared.diagnostics.warn(text));
        let unmatched = unmatched_patterns(profile, &self.view_options);
        unmatched.into_iter().for_each(|warning| self.shared.diagnostics.report(warning));
        output.write_report(&*self.shared.diagnostics.host, profile, &self.view_options)
    }

    fn open_next(&mut self, sequence: usize) -> Result<()> {
        // A file that was opened for this period earlier has the lock that a second opening would fail to get.
        if self.next.as_ref().is_none_or(|next| next.1 != sequence) {
            self.next = None;
            let open =
                |(output, _): &(OutputFile, _)| output.successor(&*self.shared.diagnostics.host, sequence);
            self.next = self.current.as_ref().map(open).transpose()?.map(|next| (next, sequence));
        }
        Ok(())
    }

    fn switch_to(&mut self, sequence: usize) -> Result<()> {
        if self.current.as_ref().is_some_and(|current| current.1 != sequence) {
            self.open_next(sequence)?;
            if let Some((current, next)) = self.current.as_mut().zip(self.next.take()) {
                self.shared.index.rotate(&current.0, &next.0);
                *current = next;
            }
        }
        Ok(())
    }

    /// A writer that has stalled has skipped periods, and first needs the file of this one.
    fn write_period(&mut self, profile: &Profile, sequence: usize) -> Result<()> {
        self.switch_to(sequence)?;
        self.write(profile)
    }
}

struct Report {
    thread: WriterThread<ReportWriter>,
    is_console: bool,
    /// Each queued profile holds a clone.
    queued: Arc<()>,
}

impl Report {
    /// The token that a job with a profile must hold, unless the writer has too many such jobs.
    fn reserve(&self) -> Option<Arc<()>> {
        (Arc::strong_count(&self.queued) <= MAX_QUEUED_PROFILES).then(|| self.queued.clone())
    }
}

pub(crate) struct Reports {
    shared: Arc<Shared>,
    reports: Vec<Report>,
}

impl Reports {
    pub fn start(
        shared: &Arc<Shared>,
        outputs: Vec<OutputFile>,
        view_options: &ViewOptions,
        sequence: usize,
    ) -> Result<Self> {
        let start = |output: OutputFile| {
            let (name, is_console, current) =
                (output.name.clone(), output.is_console, Some((output, sequence)));
            let writer = ReportWriter {
                shared: shared.clone(),
                view_options: view_options.clone(),
                current,
                next: None,
            };
            let thread = WriterThread::spawn("jvmprof-report", &name, writer, &shared.diagnostics)?;
            Ok(Report { thread, is_console, queued: Arc::default() })
        };
        Ok(Self { shared: shared.clone(), reports: outputs.into_iter().map(start).collect::<Result<_>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    pub fn exits(&self) -> impl Iterator<Item = (&str, &Promise<()>)> {
        self.reports.iter().map(|report| (&*report.thread.name, &report.thread.exited))
    }

    /// Leaves out the reports whose files a command is about to write itself.
    pub fn discard(&self, files: Vec<FileId>, discards_console: bool) {
        for report in &self.reports {
            let (files, is_console) = (files.clone(), report.is_console && discards_console);
            report.thread.post(move |writer| {
                writer.current.take_if(|(output, _)| is_console || output.is_among(&files));
                Ok(())
            });
        }
    }

    /// Brings the files up to date in mid-run. Standard output cannot be overwritten, so it gets only the last report.
    pub fn refresh(
        &self,
        profile: &Promise<Arc<Profile>>,
        except: &[FileId],
        deadline: Instant,
    ) -> Vec<(String, Promise<()>)> {
        let refresh = |report: &Report| {
            let (profile, name) = (profile.clone(), report.thread.name.clone());
            let Some(token) = report.reserve() else {
                return (name.clone(), Promise::settled(Err(anyhow!("cannot write {name}: it has stalled"))));
            };
            let (context, except) = (format!("cannot write {name}"), except.to_vec());
            let write = move |writer: &mut ReportWriter| {
                let _token = token;
                if writer.current.as_ref().is_some_and(|(output, _)| output.is_among(&except)) {
                    return Ok(());
                }
                writer.write(&*profile.wait(deadline).context(context)?)
            };
            (name, report.thread.refresh(write))
        };
        self.reports.iter().filter(|report| !report.is_console).map(refresh).collect()
    }

    /// Opens the files of the period with this sequence number. A writer that has stalled does not hold up the others.
    pub fn open_next(&self, sequence: usize) -> Result<()> {
        let responsive = self.reports.iter().filter(|report| report.reserve().is_some());
        let opened: Vec<_> =
            responsive.map(|report| report.thread.ask(move |writer| writer.open_next(sequence))).collect();
        let deadline = Instant::now() + OPEN_TIMEOUT;
        let failure = opened
            .iter()
            .filter_map(|opened| opened.wait(deadline).err())
            .find(|failure| *failure != Failure::TimedOut);
        failure.map_or(Ok(()), Err).context("the current files stay in use")?;
        self.shared.next_sequence.fetch_max(sequence + 1, Ordering::Relaxed);
        Ok(())
    }

    pub fn write_period(&self, profile: &Arc<Profile>, sequence: usize) {
        for report in &self.reports {
            let profile = profile.clone();
            let is_queued = report.reserve().is_some_and(|token| {
                report.thread.post(move |writer| {
                    let _token = token;
                    writer.write_period(&profile, sequence).and(writer.switch_to(sequence + 1))
                })
            });
            if !is_queued {
                let name = &report.thread.name;
                self.shared.diagnostics.warn(format!(
                    "writing {name} has stalled, so its later periods are lost until the stall ends"
                ));
            }
        }
    }

    /// Has a writer delete the files that are past `maxage` or `maxsize`.
    pub fn delete_expired(&self) {
        let idle = self.reports.iter().find(|report| Arc::strong_count(&report.queued) == 1);
        if let Some((report, token)) = idle.and_then(|report| Some((report, report.reserve()?))) {
            report.thread.post(move |writer| {
                let _token = token;
                writer.shared.index.delete_expired(&writer.shared.diagnostics)
            });
        }
    }

    /// Has each writer exit without writing a report.
    pub fn close(&self) {
        self.reports.iter().for_each(|report| report.thread.close(|_| Ok(())));
    }

    /// Has each writer write the last profile and exit. `sequence` is that of the last period, if the run has periods.
    pub fn finish(&self, profile: Result<Arc<Profile>>, sequence: Option<usize>) {
        let profile = profile.map_err(|error| format!("{error:#}"));
        for report in &self.reports {
            let (profile, name) = (profile.clone(), report.thread.name.clone());
            report.thread.close(move |writer| {
                let profile = profile.map_err(|cause| anyhow!("cannot write {name}: {cause}"))?;
                sequence.map_or(Ok(()), |sequence| writer.switch_to(sequence))?;
                writer.write(&profile)?;
                writer.shared.index.delete_expired(&writer.shared.diagnostics)
            });
        }
    }
}
