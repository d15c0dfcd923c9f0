//! Time added to a hello-world JVM, start to exit.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::Bench;
use crate::profiler::{DEFAULT_INTERVAL, Profiler};
use crate::verdict::{Overhead, Verdict};

/// A second after the last perf event closes, the kernel turns its scheduler hooks off again.
/// The next `perf_event_open` then waits for them, as a user's first one does.
const PAUSE: Duration = Duration::from_millis(1200);

const FIGURE: Overhead =
    Overhead { title: "Hello world, start to exit (ms)", default_rounds: 10, target: 0.12 };

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let run = |profiler: Profiler| profiler.run(bench, DEFAULT_INTERVAL, bench.jvm("Hello"));
    // One unmeasured run of each profiler fills the page cache.
    for profiler in Profiler::all(bench) {
        run(profiler)?;
    }
    FIGURE.compare(bench, |&profiler| {
        thread::sleep(PAUSE);
        Ok(run(profiler)?.elapsed.as_secs_f64() * 1e3)
    })
}
