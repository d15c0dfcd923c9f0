//! Joins the compile tasks that were observed on compiler threads with the code that they installed.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::jit::{Compilation, UNFINISHED};

/// A compilation that was observed on a compiler thread.
struct ObservedTask {
    compilation: Compilation,
    /// The time of the last poll that observed the task.
    last: Duration,
    /// The number of full scans before the task ended.
    ended: Option<u64>,
}

#[derive(Default)]
pub struct CompileTasks {
    observed: HashMap<u32, ObservedTask>,
    last_poll: Option<Duration>,
}

/// A change between two polls is dated halfway between them, which keeps the sum of all durations unbiased.
fn midpoint(earlier: Duration, later: Duration) -> Duration {
    (earlier + later) / 2
}

impl CompileTasks {
    /// Records that a compiler thread is working on the task `id`. `describe` is called only the first time.
    pub fn observe(&mut self, id: u32, now: Duration, describe: impl FnOnce() -> Option<Compilation>) {
        if let Some(observed) = self.observed.get_mut(&id) {
            (observed.last, observed.ended) = (now, None);
        } else if let Some(compilation) = describe() {
            let start = midpoint(self.last_poll.unwrap_or(now), now);
            self.observed.insert(
                id,
                ObservedTask { compilation: Compilation { start, ..compilation }, last: now, ended: None },
            );
        }
    }

    /// Adds the code size to the observed task. Returns the compilation unchanged if its task was never observed.
    pub fn add_code(&mut self, installed: Compilation) -> Option<Compilation> {
        let Some(observed) = self.observed.get_mut(&installed.id) else { return Some(installed) };
        observed.compilation.code_size = installed.code_size;
        None
    }

    /// Ends a poll, and returns the compilations that are complete. A task has failed if two full scans after its end
    /// have found no code.
    pub fn end_poll(&mut self, now: Duration, full_scans: u64) -> impl Iterator<Item = Compilation> {
        self.last_poll = Some(now);
        for observed in
            self.observed.values_mut().filter(|observed| observed.last < now && observed.ended.is_none())
        {
            observed.compilation.duration = Some(midpoint(observed.last, now) - observed.compilation.start);
            observed.ended = Some(full_scans);
        }
        let is_done = move |_: &u32, observed: &mut ObservedTask| {
            observed
                .ended
                .is_some_and(|ended| observed.compilation.code_size.is_some() || full_scans > ended + 1)
        };
        self.observed.extract_if(is_done).map(|(_, observed)| observed.finish())
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Compilation> {
        self.observed.drain().map(|(_, observed)| observed.finish())
    }

    pub fn is_busy(&self) -> bool {
        self.observed.values().any(|observed| observed.ended.is_none())
    }
}

impl ObservedTask {
    fn finish(self) -> Compilation {
        let Compilation { code_size, duration, start, .. } = self.compilation;
        let failure = code_size.is_none().then(|| self.ended.map_or(UNFINISHED, |_| "failed").into());
        Compilation { failure, duration: duration.or(Some(self.last - start)), ..self.compilation }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_starts_and_ends_halfway_between_polls_and_fails_without_code() {
        let (mut tasks, at, mut done) = (CompileTasks::default(), Duration::from_millis, Vec::new());
        let with_id = |id| Compilation { id, ..Compilation::default() };
        for (poll, ids) in [&[][..], &[1, 2], &[1], &[], &[], &[3]].into_iter().enumerate() {
            let now = at(10 * poll as u64);
            ids.iter().for_each(|&id| tasks.observe(id, now, || Some(with_id(id))));
            if poll == 2 {
                assert_eq!(tasks.add_code(Compilation { code_size: Some(9), ..with_id(1) }), None);
            }
            done.extend(tasks.end_poll(now, poll as u64));
        }
        done.extend(tasks.drain());
        let reported: Vec<_> =
            done.iter().map(|it| (it.id, it.start, it.duration, it.failure.as_deref())).collect();
        let expected = [
            (1, at(5), Some(at(20)), None),
            (2, at(5), Some(at(10)), Some("failed")),
            (3, at(45), Some(at(5)), Some(UNFINISHED)),
        ];
        assert_eq!(reported, expected);
    }
}
