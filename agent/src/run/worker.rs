//! The collector thread.

use std::mem;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use jvmprof_analysis::Profile;
use jvmprof_collector::Collector;
use jvmprof_control::{Message, Severity};
use jvmprof_model::Accounting;
use jvmprof_options::{Feature, Format, Options, StackMode, When, name_of};
use jvmprof_recording::{Description, Recording};
use jvmprof_sampler::session::Session;

use super::files::{self, Files};
use super::past::Past;
use crate::outputs::Output;
use crate::sampling::{FlushReason, Resolver, Sampling};
use crate::status::Status;
use crate::{log, sync};

/// Waking up is most of what the collector costs. Handlers wake it early when a ring fills.
const ROUND: Duration = Duration::from_millis(240);
/// A method id can be named only while its class is loaded.
const ROUND_WITH_METHOD_IDS: Duration = Duration::from_millis(10);
/// Further warnings are left unsaid, and further errors are only logged.
const MAX_PROBLEMS: usize = 50;
/// A live view frees what it has read. One that leaves this many bytes has got stuck.
const MAX_UNREAD: u64 = 256 << 20;
const CHECK_PERIOD: Duration = Duration::from_millis(100);

/// Something to do on the collector thread, after it has caught up.
pub type Job = Box<dyn FnOnce(&mut Worker, &Sampling) + Send>;

pub struct Worker {
    pub collector: Collector<Resolver>,
    pub files: Files,
    /// When each period ends, and when the current one does.
    pub period: Option<(When, Instant)>,
    /// The sum of the periods that have ended.
    pub earlier: Accounting,
    pub options: Options,
    pub deadline: Option<Instant>,
    /// Everything that has gone wrong during the run.
    pub problems: Vec<Message>,
}

/// What is left of a run.
pub struct Ended {
    pub profile: Profile,
    pub past: Option<Past>,
    pub status: Status,
    pub problems: Vec<Message>,
}

impl Worker {
    pub fn run(mut self, mut sampling: Sampling, jobs: &Receiver<Job>) -> Ended {
        if sync::catch_panic(|| self.serve(&mut sampling, jobs)).is_none() {
            self.complain(Severity::Error, "profiling stopped early on an internal error".into());
        }
        sampling.stop(&mut self.collector);
        sync::catch_panic(|| {
            let session = &sampling.session().clone();
            self.check(&mut sampling);
            if self.files.needs_last_chunk() {
                self.collector.end_chunk(session);
            } else {
                self.collector.catch_up(session);
            }
            self.check(&mut sampling);
            if self.options.features.contains(&Feature::Statistics) {
                let (walks, time) = session.walks();
                let each = time.as_nanos() / u128::from(walks.max(1));
                self.complain(Severity::Info, format!("walked {walks} stacks, {each} ns each"));
            }
        });
        drop(sampling);
        self.finish()
    }

    fn finish(mut self) -> Ended {
        self.files.between_chunks(&mut self.collector.outputs, true);
        let past = self.files.past();
        match past.as_ref().filter(|_| self.files.is_window()) {
            Some(past) if !self.files.outputs.is_empty() => {
                let profile =
                    past.profile(self.collector.outputs.profile.detail(), self.options.memory_limit / 2);
                let written = profile
                    .map(|profile| files::write_reports(&self.files.outputs, &profile, &self.options.shape));
                self.files.failures.extend(written.unwrap_or_else(|error| vec![error]));
            }
            _ => self.write_reports(true),
        }
        if let Some(pusher) = self.files.pusher.clone() {
            let outputs = &self.collector.outputs;
            self.files.failures.extend(
                pusher.add(outputs.pushed.as_ref().unwrap_or(&outputs.profile), &self.options.shape).err(),
            );
            let loss = pusher.end();
            self.tell_failures();
            self.problems
                .extend(loss.map(|text| Message { severity: Severity::Warning, text }).inspect(log::write));
        }
        self.files.close();
        self.tell_failures();
        Ended {
            status: self.status(),
            profile: self.collector.outputs.profile,
            past,
            problems: self.problems,
        }
    }

    pub fn status(&self) -> Status {
        let mut status = Status::of(&self.collector.outputs.profile);
        status.accounting += self.earlier;
        Status { push: self.files.pusher.as_ref().map(|pusher| pusher.counts()), ..status }
    }

    /// Returns the time at which the next chunk starts.
    pub fn end_chunk(&mut self, session: &Session) -> Duration {
        let now = self.collector.end_chunk(session);
        self.files.between_chunks(&mut self.collector.outputs, false);
        if self.files.is_window() {
            self.restart_profile(now);
        }
        now
    }

    fn restart_profile(&mut self, now: Duration) -> Profile {
        self.earlier = self.status().accounting;
        self.collector.outputs.profile.restart(now)
    }

    /// Sampling goes on meanwhile. Whatever is in the rings at the cut belongs to the period before it.
    fn end_period(&mut self, sampling: &Sampling) {
        let session = sampling.session();
        let shape = self.options.shape.clone();
        if self.collector.outputs.pushed.is_some() {
            sampling.flush(&mut self.collector, FlushReason::Push);
            let now = self.collector.end_chunk(session);
            let pushed = self.collector.outputs.pushed.as_mut().map(|profile| profile.restart(now));
            return pushed
                .into_iter()
                .for_each(|profile| self.files.deliver(profile, Vec::new(), shape.clone()));
        }
        let Some(next) = self.files.open_next() else { return };
        sampling.flush(&mut self.collector, FlushReason::Rotation);
        let now = self.end_chunk(session);
        self.check_overflow();
        let (profile, finished) = (self.restart_profile(now), mem::replace(&mut self.files.outputs, next));
        match self.files.begin_recordings(mem::take(&mut self.collector.outputs.files), now) {
            Ok(recordings) => self.collector.outputs.files = recordings,
            Err(error) => self.files.failures.push(error),
        }
        self.files.deliver(profile, finished, shape);
    }

    /// Also writes to `output`, for a live view.
    pub fn watch(&mut self, session: &Session, number: usize, output: Output) -> Result<()> {
        let now = self.collector.end_chunk(session);
        let mut description = Description {
            unbatched: false,
            jdk_clock: None,
            omits_collections: false,
            ..self.files.description.clone()
        };
        description.settings.retain(|(name, _)| *name != "jfrsync");
        self.collector.outputs.watched.push((number, Recording::start(output.file, description, now)?));
        Ok(())
    }

    fn tend_outputs(&mut self, session: &Session) {
        let is_read = |recording: &mut Recording| {
            recording.writer().file().metadata().is_ok_and(|file| file.blocks() * 512 < MAX_UNREAD)
        };
        self.collector.outputs.watched.retain_mut(|(_, recording)| is_read(recording));
        if self.files.tend(&mut self.collector.outputs) {
            self.end_chunk(session);
        }
    }

    fn serve(&mut self, sampling: &mut Sampling, jobs: &Receiver<Job>) {
        let mut checked = Instant::now();
        loop {
            let round = if sampling.uses_method_ids() { ROUND_WITH_METHOD_IDS } else { ROUND };
            let left =
                self.deadline.map_or(round, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return;
            }
            let of_period =
                self.period.map_or(round, |(_, end)| end.saturating_duration_since(Instant::now()));
            sampling.session().wait_for_wakeup(left.min(round).min(of_period));
            self.collector.round(sampling.session());
            sampling.end_round();
            for job in jobs.try_iter() {
                self.collector.catch_up(sampling.session());
                self.check(sampling);
                job(self, sampling);
            }
            if let Some((when, end)) = self.period.filter(|&(_, end)| end <= Instant::now()) {
                // A period that would end with the run is its last.
                if self.deadline.is_none_or(|deadline| deadline > end + CHECK_PERIOD / 2) {
                    self.end_period(sampling);
                }
                // Periods of a fixed length keep their beat, unless one has been missed.
                let on_beat = Some(end + when.left())
                    .filter(|&next| matches!(when, When::After(_)) && next > Instant::now());
                self.period = Some((when, on_beat.unwrap_or_else(|| Instant::now() + when.left())));
            }
            if checked.elapsed() >= CHECK_PERIOD {
                checked = Instant::now();
                sampling.poll();
                sampling.flush(&mut self.collector, FlushReason::Routine);
                self.tend_outputs(sampling.session());
                self.check(sampling);
            }
        }
    }

    fn check(&mut self, sampling: &mut Sampling) {
        for Message { severity, text } in sampling.take_warnings() {
            self.complain(severity, text);
        }
        // A JVM that is starting cannot be checked yet.
        self.collector.outputs.restate("cstack", name_of(&StackMode::ALL, sampling.stack_mode()));
        for error in self.collector.outputs.take_errors() {
            self.complain(Severity::Error, error);
        }
        self.tell_failures();
    }

    fn tell_failures(&mut self) {
        for error in mem::take(&mut self.files.failures) {
            self.complain(Severity::Error, format!("{error:#}"));
        }
        for text in self.files.pusher.as_ref().map(|pusher| pusher.take_problems()).unwrap_or_default() {
            self.complain(Severity::Warning, text);
        }
    }

    /// Says each thing once.
    fn complain(&mut self, severity: Severity, text: String) {
        let has_room =
            self.problems.iter().filter(|problem| problem.severity == severity).count() < MAX_PROBLEMS;
        if (has_room || severity != Severity::Warning)
            && self.problems.iter().all(|problem| problem.text != text)
        {
            let problem = Message { severity, text };
            log::write(&problem);
            self.problems.extend(has_room.then_some(problem));
        }
    }

    /// Standard output cannot be written over, so it gets only the `last` report.
    pub fn write_reports(&mut self, last: bool) {
        let reports = self.files.outputs.iter().filter(|report| last || !report.is_console);
        let failures = files::write_reports(reports, &self.collector.outputs.profile, &self.options.shape);
        self.files.failures.extend(failures);
        self.check_overflow();
        self.tell_failures();
    }

    fn check_overflow(&mut self) {
        let is_read = self.files.pusher.is_some()
            || self.files.outputs.iter().any(|output| output.format != Format::Jfr);
        if is_read && self.collector.outputs.profile.overflowed() {
            let text = "new stacks were dropped for want of memory; raise memlimit=, or write JFR";
            self.complain(Severity::Warning, text.into());
        }
    }
}
