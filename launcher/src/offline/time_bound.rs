//! The times that `--from` and `--to` take.

use std::ops::Range;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

/// A number of milliseconds from this one on, which is in 2001, is a time since 1970 and not an offset.
const MIN_EPOCH_MILLIS: f64 = 1e12;

/// One end of a time window. The numbers are nanoseconds.
#[derive(Clone, Copy)]
pub enum TimeBound {
    AfterStart(i64),
    BeforeEnd(i64),
    SinceEpoch(i64),
    /// A local time of day on the day on which the recording starts, or on the next day if the recording runs into it.
    OfDay(Time),
}

fn nanos(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl FromStr for TimeBound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (is_negative, length) = text.strip_prefix('-').map_or((false, text), |length| (true, length));
        let with_unit = || jvmprof_options::seconds(length).ok().map(|time| time.as_secs_f64() * 1e3);
        if let Some(millis) =
            length.parse::<f64>().ok().or_else(with_unit).filter(|millis| (0.0..9e12).contains(millis))
        {
            let nanos = millis.trunc() as i64 * 1_000_000 + (millis.fract() * 1e6) as i64;
            return Ok(if is_negative {
                Self::BeforeEnd(nanos)
            } else if millis < MIN_EPOCH_MILLIS {
                Self::AfterStart(nanos)
            } else {
                Self::SinceEpoch(nanos)
            });
        }
        let local = || Some(text.parse::<DateTime>().ok()?.to_zoned(TimeZone::system()).ok()?.timestamp());
        let absolute = text.parse().ok().or_else(local).map(|time| Self::SinceEpoch(nanos(time)));
        absolute
            .or_else(|| text.parse().ok().map(Self::OfDay))
            .ok_or("expected milliseconds, a length such as 30s, hh:mm:ss or 2026-12-25T17:45:00")
    }
}

impl TimeBound {
    /// Whether the bound can be resolved without the recording's start and end.
    pub fn is_absolute(self) -> bool {
        matches!(self, Self::SinceEpoch(_))
    }

    pub fn within(self, recording: &Range<i64>) -> Result<i64> {
        Ok(match self {
            Self::AfterStart(nanos) => recording.start.saturating_add(nanos),
            Self::BeforeEnd(nanos) => recording.end.saturating_sub(nanos),
            Self::SinceEpoch(nanos) => nanos,
            Self::OfDay(time) => {
                let start = Timestamp::from_nanosecond(recording.start.into())?.to_zoned(TimeZone::system());
                let that_day = start.with().time(time).build()?;
                let [first, next] = [that_day.timestamp(), that_day.tomorrow()?.timestamp()].map(nanos);
                if first < recording.start && next <= recording.end { next } else { first }
            }
        })
    }
}
