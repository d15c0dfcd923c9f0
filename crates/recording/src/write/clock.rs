//! Converts times on the sample clock to the ticks of a recording.

use std::time::{Duration, SystemTime};

use jvmprof_jfr::Clock;

const NANOSECONDS: u64 = 1_000_000_000;

/// A reading of the counter that the JDK's recorder stamps its events with.
#[derive(Clone, Copy, Debug)]
pub struct JdkClock {
    /// When the counter was read, on the sample clock.
    pub time: Duration,
    pub ticks: u64,
    pub ticks_per_second: u64,
}

pub(super) struct TickClock {
    /// The latest reading. The JDK only estimates its counter's rate, so a single reading would drift over time.
    reading: JdkClock,
    origin: Clock,
}

impl TickClock {
    /// Without the JDK's counter, ticks are nanoseconds from `now`, which keeps them short.
    pub fn new(now: Duration, jdk: Option<JdkClock>) -> Self {
        let reading = jdk.unwrap_or(JdkClock { time: now, ticks: 0, ticks_per_second: NANOSECONDS });
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let origin = Clock { ticks: 0, since_epoch, ticks_per_second: reading.ticks_per_second };
        let mut ticker = Self { reading, origin };
        ticker.origin.ticks = ticker.ticks(now);
        ticker
    }

    pub fn adjust(&mut self, reading: JdkClock) {
        self.reading = reading;
    }

    /// Returns a function that converts a duration to ticks.
    pub fn spans(&self) -> impl Fn(Duration) -> u64 + Copy + use<> {
        let rate = self.reading.ticks_per_second;
        move |span| span.as_secs() * rate + u64::from(span.subsec_nanos()) * rate / NANOSECONDS
    }

    pub fn ticks(&self, time: Duration) -> u64 {
        let (JdkClock { time: read, ticks, .. }, span) = (self.reading, self.spans());
        if time < read { ticks.saturating_sub(span(read - time)) } else { ticks + span(time - read) }
    }

    /// The clock for a chunk that starts at `time`. All chunks of a recording map ticks to the time of day in the same
    /// way.
    pub fn clock(&self, time: Duration) -> Clock {
        let ticks = self.ticks(time).max(self.origin.ticks);
        let nanos = u128::from(ticks - self.origin.ticks) * u128::from(NANOSECONDS)
            / u128::from(self.origin.ticks_per_second);
        Clock {
            ticks,
            since_epoch: self.origin.since_epoch + Duration::from_nanos(nanos as u64),
            ..self.origin
        }
    }
}

pub(super) fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}
