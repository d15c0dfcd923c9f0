//! The collector thread.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jvmprof_collector::Collector;
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Feature, Options, StackMode, name_of};
use jvmprof_profile::Profile;
use jvmprof_sampler::session::Session;

use super::sampling::Sampling;
use crate::engines::{self, Moment, execution};
use crate::names::Names;
use crate::outputs::Output;
use crate::{log, sync, threads, walking};

/// Waking up is most of what the collector costs. Handlers wake it early when a ring fills.
const ROUND: Duration = Duration::from_millis(240);
/// A method id can be named only while its class is loaded.
const ROUND_WITH_METHOD_IDS: Duration = Duration::from_millis(10);
const MOST_WARNINGS: usize = 50;
const CHECK_PERIOD: Duration = Duration::from_millis(100);

/// Something to do on the collector thread, after it has caught up.
pub type Job = Box<dyn FnOnce(&mut Worker, &Session) + Send>;

pub struct Worker {
    pub collector: Collector<Names>,
    /// The outputs that are written from the profile at the end.
    pub reports: Vec<Output>,
    pub options: Options,
    pub deadline: Option<Instant>,
    /// Everything that has gone wrong during the run.
    pub problems: Vec<Message>,
}

/// What is left of a run.
pub struct Ended {
    pub profile: Profile,
    pub problems: Vec<Message>,
}

impl Worker {
    pub fn run(mut self, mut sampling: Sampling, jobs: &Receiver<Job>) -> Ended {
        if sync::contain(|| self.serve(&mut sampling, jobs)).is_none() {
            self.complain(Severity::Error, "profiling stopped early on an internal error".into());
        }
        sync::contain(|| {
            for mut engine in engines::stop() {
                engine.report(&mut self.collector, &sampling.session, Moment::End);
            }
        });
        sampling.stop(|session| {
            self.check(session);
            self.collector.catch_up(session);
            self.check(session);
            if self.options.features.contains(&Feature::Statistics) {
                let (walks, time) = session.walks();
                let each = time.as_nanos() / u128::from(walks.max(1));
                self.complain(Severity::Info, format!("walked {walks} stacks, {each} ns each"));
            }
        });
        self.write_reports(true);
        Ended { profile: self.collector.outputs.profile, problems: self.problems }
    }

    fn serve(&mut self, sampling: &mut Sampling, jobs: &Receiver<Job>) {
        let mut checked = Instant::now();
        loop {
            let round = if walking::uses_method_ids() { ROUND_WITH_METHOD_IDS } else { ROUND };
            let left =
                self.deadline.map_or(round, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return;
            }
            sampling.session.await_bell(left.min(round));
            self.collector.round(&sampling.session);
            threads::end_round();
            for job in jobs.try_iter() {
                self.collector.catch_up(&sampling.session);
                self.check(&sampling.session);
                job(self, &sampling.session);
            }
            if checked.elapsed() >= CHECK_PERIOD {
                checked = Instant::now();
                sampling.poll();
                engines::report(&mut self.collector, &sampling.session, Moment::Routine);
                self.check(&sampling.session);
                if let Some(signal) = sampling.lost_signal() {
                    let text = format!(
                        "something else in the JVM has taken signal {signal}, so samples may be lost; choose another with signal="
                    );
                    self.complain(Severity::Warning, text);
                }
            }
        }
    }

    fn check(&mut self, session: &Session) {
        for shortfall in session.shortfalls().into_iter().flatten() {
            self.complain(Severity::Warning, execution::explain(shortfall, &self.options));
        }
        for Message { severity, text } in engines::take_problems() {
            self.complain(severity, text);
        }
        if let Some(Message { severity, text }) = walking::shortcoming() {
            self.complain(*severity, text.clone());
        }
        // A JVM that is starting cannot be checked yet.
        self.collector.outputs.restate("cstack", name_of(&StackMode::ALL, walking::mode(&self.options)));
        for error in self.collector.outputs.take_errors() {
            self.complain(Severity::Error, error);
        }
    }

    /// Says each thing once.
    fn complain(&mut self, severity: Severity, text: String) {
        let is_welcome = severity != Severity::Warning || self.problems.len() < MOST_WARNINGS;
        if is_welcome && self.problems.iter().all(|problem| problem.text != text) {
            let problem = Message { severity, text };
            log::write(&problem);
            self.problems.push(problem);
        }
    }

    /// Standard output cannot be written over, so it gets only the `last` report.
    pub fn write_reports(&mut self, last: bool) {
        let profile = &self.collector.outputs.profile;
        let reports = self.reports.iter().filter(|report| last || !report.is_console);
        let failures: Vec<_> =
            reports.filter_map(|report| report.write(profile, &self.options.shape).err()).collect();
        if profile.overflowed() && !self.reports.is_empty() {
            let text = "new stacks were dropped for want of memory; raise memlimit=, or write JFR";
            self.complain(Severity::Warning, text.into());
        }
        failures.into_iter().for_each(|error| self.complain(Severity::Error, format!("{error:#}")));
    }
}
