//! What a `stop` or a `dump` is to write, and writing it.

use anyhow::{Error, anyhow};
use jvmprof_analysis::Detail;
use jvmprof_control::Message;
use jvmprof_options::Shape;

use crate::log;
use crate::outputs::Output;
use crate::run::{self, Past, Run};

pub fn failures(errors: impl IntoIterator<Item = Error>) -> Vec<Message> {
    errors.into_iter().map(|error| log::failure(&error)).collect()
}

pub struct Order {
    pub copies: Vec<Output>,
    pub reports: Vec<Output>,
    pub shape: Shape,
    pub memory_limit: usize,
}

impl Order {
    /// Writes the copies, and the reports too if they are to be of what is on disk.
    pub fn write_from(&self, past: Option<&Past>) -> Vec<Message> {
        let Some(past) = past else {
            return failures(self.copies.first().map(|_| anyhow!("the recording is lost")));
        };
        let mut errors: Vec<_> = self.copies.iter().filter_map(|copy| past.copy_to(copy).err()).collect();
        if past.is_retained && !self.reports.is_empty() {
            let detail = Detail::of(&self.shape, self.reports.iter().map(|report| report.format));
            match past.profile(detail, self.memory_limit) {
                Ok(profile) => errors.extend(run::write_reports(&self.reports, &profile, &self.shape)),
                Err(error) => errors.push(error),
            }
        }
        failures(errors)
    }

    /// Brings the run's own files up to date too. Files are copied and read here, while the collector goes on.
    pub fn dump(self, run: &Run) -> Option<Vec<Message>> {
        run.prepare_dump();
        let (order, past, mut messages) = run.ask(move |worker, session| {
            let (mut order, is_retained) = (self, worker.files.is_retained());
            if !order.copies.is_empty() || is_retained || worker.files.needs_last_chunk() {
                worker.end_chunk(session);
            }
            let (past, mut errors) = (worker.files.past(), Vec::new());
            if !is_retained {
                errors = run::write_reports(&order.reports, &worker.collector.outputs.profile, &order.shape);
            }
            if worker.files.is_window() {
                let own = worker.files.outputs.iter().filter(|output| !output.is_console);
                order.reports.extend(
                    own.filter_map(|output| output.try_clone().map_err(|error| errors.push(error)).ok()),
                );
            } else {
                worker.write_reports(false);
            }
            (order, past, [worker.problems.clone(), failures(errors)].concat())
        })?;
        messages.extend(order.write_from(past.as_ref()));
        Some(messages)
    }
}
