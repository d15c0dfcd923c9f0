//! The collector thread.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jvmprof_collector::Collector;
use jvmprof_options::{LogLevel, Shape};
use jvmprof_profile::Profile;
use jvmprof_sampler::session::Session;

use super::sampling::Sampling;
use crate::log::{self, Message};
use crate::names::Names;
use crate::outputs::Output;
use crate::{engine, sync, threads};

/// Methods are named by their id, which works only while their class is loaded.
const ROUND: Duration = Duration::from_millis(10);
const CHECK_PERIOD: Duration = Duration::from_millis(100);

/// Something to do on the collector thread, after it has caught up.
pub type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub struct Worker {
    pub collector: Collector<Names>,
    /// The outputs that are written from the profile at the end, and how.
    pub reports: Vec<Output>,
    pub shape: Shape,
    pub deadline: Option<Instant>,
    /// Everything that has gone wrong during the run.
    pub problems: Vec<Message>,
}

/// What is left of a run.
pub struct Ended {
    pub profile: Profile,
    pub shape: Shape,
    pub problems: Vec<Message>,
}

impl Worker {
    pub fn run(mut self, mut sampling: Sampling, jobs: &Receiver<Job>) -> Ended {
        if sync::contain(|| self.serve(&mut sampling, jobs)).is_none() {
            self.complain(LogLevel::Error, "profiling stopped early on an internal error".into());
        }
        sampling.stop(|session| {
            self.collector.catch_up(session);
            self.check(session);
        });
        self.write_reports();
        Ended { profile: self.collector.outputs.profile, shape: self.shape, problems: self.problems }
    }

    fn serve(&mut self, sampling: &mut Sampling, jobs: &Receiver<Job>) {
        let mut checked = Instant::now();
        loop {
            let left =
                self.deadline.map_or(ROUND, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return;
            }
            sampling.session.await_bell(left.min(ROUND));
            self.collector.round(&sampling.session);
            threads::end_round();
            for job in jobs.try_iter() {
                self.collector.catch_up(&sampling.session);
                self.check(&sampling.session);
                job(self);
            }
            if checked.elapsed() >= CHECK_PERIOD {
                checked = Instant::now();
                sampling.poll();
                self.check(&sampling.session);
                if let Some(signal) = sampling.lost_signal() {
                    let text = format!(
                        "something else in the JVM has taken signal {signal}, so samples may be lost; choose another with signal="
                    );
                    self.complain(LogLevel::Warn, text);
                }
            }
        }
    }

    fn check(&mut self, session: &Session) {
        for shortfall in session.shortfalls().into_iter().flatten() {
            self.complain(LogLevel::Warn, engine::explain(shortfall));
        }
        for error in self.collector.outputs.take_errors() {
            self.complain(LogLevel::Error, error);
        }
    }

    /// Says each thing once.
    fn complain(&mut self, level: LogLevel, text: String) {
        if self.problems.iter().all(|problem| problem.text != text) {
            log::write(level, &text);
            self.problems.push(Message { level, text });
        }
    }

    pub fn write_reports(&mut self) {
        let profile = &self.collector.outputs.profile;
        let failures = self
            .reports
            .iter()
            .filter_map(|report| report.write(profile, &self.shape, &mut io::stdout()).err());
        let failures: Vec<_> = failures.collect();
        if profile.overflowed() && !self.reports.is_empty() {
            self.complain(
                LogLevel::Warn,
                "new stacks were dropped for want of memory; raise memlimit=, or write JFR".into(),
            );
        }
        failures.into_iter().for_each(|error| self.complain(LogLevel::Error, format!("{error:#}")));
    }
}
