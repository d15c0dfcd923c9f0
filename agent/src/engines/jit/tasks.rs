//! Joins what the compilers were seen to work on with the code that they left.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::jit::{Compilation, UNFINISHED};

/// A compilation that a thread was seen at.
struct Seen {
    compilation: Compilation,
    /// The last look that saw it.
    last: Duration,
    /// How many whole surveys there had been when it ended.
    ended: Option<u64>,
}

#[derive(Default)]
pub struct Tasks {
    seen: HashMap<u32, Seen>,
    last_look: Option<Duration>,
}

/// A change that two looks frame is put halfway between them, which keeps the sum of all durations unbiased.
fn between(earlier: Duration, later: Duration) -> Duration {
    (earlier + later) / 2
}

impl Tasks {
    /// A thread is at it now. `describe` is asked only the first time.
    pub fn see(&mut self, id: u32, now: Duration, describe: impl FnOnce() -> Option<Compilation>) {
        if let Some(seen) = self.seen.get_mut(&id) {
            (seen.last, seen.ended) = (now, None);
        } else if let Some(compilation) = describe() {
            let start = between(self.last_look.unwrap_or(now), now);
            self.seen.insert(
                id,
                Seen { compilation: Compilation { start, ..compilation }, last: now, ended: None },
            );
        }
    }

    /// Returns the compilation if no thread was seen at it.
    pub fn add_code(&mut self, installed: Compilation) -> Option<Compilation> {
        let Some(seen) = self.seen.get_mut(&installed.id) else { return Some(installed) };
        seen.compilation.code_size = installed.code_size;
        None
    }

    /// Ends a look, and gives the compilations of which all is known. One whose code two whole surveys have not found
    /// has left none.
    pub fn settle(&mut self, now: Duration, surveys: u64) -> impl Iterator<Item = Compilation> {
        self.last_look = Some(now);
        for seen in self.seen.values_mut().filter(|seen| seen.last < now && seen.ended.is_none()) {
            seen.compilation.duration = Some(between(seen.last, now) - seen.compilation.start);
            seen.ended = Some(surveys);
        }
        let is_done = move |_: &u32, seen: &mut Seen| {
            seen.ended.is_some_and(|ended| seen.compilation.code_size.is_some() || surveys > ended + 1)
        };
        self.seen.extract_if(is_done).map(|(_, seen)| seen.finish())
    }

    pub fn rest(&mut self) -> impl Iterator<Item = Compilation> {
        self.seen.drain().map(|(_, seen)| seen.finish())
    }

    pub fn is_busy(&self) -> bool {
        self.seen.values().any(|seen| seen.ended.is_none())
    }
}

impl Seen {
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
    fn a_task_lasts_from_between_two_looks_to_between_two_others_and_fails_without_code() {
        let (mut tasks, at, mut done) = (Tasks::default(), Duration::from_millis, Vec::new());
        let with_id = |id| Compilation { id, ..Compilation::default() };
        for (look, ids) in [&[][..], &[1, 2], &[1], &[], &[], &[3]].into_iter().enumerate() {
            let now = at(10 * look as u64);
            ids.iter().for_each(|&id| tasks.see(id, now, || Some(with_id(id))));
            if look == 2 {
                assert_eq!(tasks.add_code(Compilation { code_size: Some(9), ..with_id(1) }), None);
            }
            done.extend(tasks.settle(now, look as u64));
        }
        done.extend(tasks.rest());
        let told: Vec<_> =
            done.iter().map(|it| (it.id, it.start, it.duration, it.failure.as_deref())).collect();
        let expected = [
            (1, at(5), Some(at(20)), None),
            (2, at(5), Some(at(10)), Some("failed")),
            (3, at(45), Some(at(5)), Some(UNFINISHED)),
        ];
        assert_eq!(told, expected);
    }
}
