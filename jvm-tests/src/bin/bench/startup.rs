//! Time added to a hello-world JVM, start to exit.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::Bench;
use crate::contender::{Contender, DEFAULT_INTERVAL};
use crate::report::{AddedAmount, Verdict};

/// A second after the last perf event closes, the kernel turns its scheduler hooks off again.
/// The next `perf_event_open` then waits for them, as a user's first one does.
const PAUSE: Duration = Duration::from_millis(1200);

const FIGURE: AddedAmount =
    AddedAmount { title: "Hello world, start to exit (ms)", default_rounds: 10, target: 0.33 };

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let run = |contender: Contender| contender.run(bench, DEFAULT_INTERVAL, bench.jvm("Hello"));
    // Fills the page cache.
    for contender in Contender::ALL {
        run(contender)?;
    }
    FIGURE.compare(bench, |&contender| {
        thread::sleep(PAUSE);
        Ok(run(contender)?.elapsed.as_secs_f64() * 1e3)
    })
}
