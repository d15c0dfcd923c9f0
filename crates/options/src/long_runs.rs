//! The options for continuous profiling: when to stop or rotate, how much to retain, and where to push.

use std::time::Duration;

use jiff::{SignedDuration, Zoned};

use crate::values::{self, Parsed};

/// A duration, or a local time of day as hour, minute and second, in which `None` matches any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    After(Duration),
    At([Option<i8>; 3]),
}

impl When {
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        if !text.contains(':') {
            return values::seconds(text).map(Self::After);
        }
        let (mut parts, mut time) = (text.split(':'), [None, None, Some(0)]);
        let mut is_valid = true;
        for ((field, limit), part) in time.iter_mut().zip([24, 60, 60]).zip(&mut parts) {
            *field = part.parse().ok().filter(|number| (0..limit).contains(number));
            is_valid &= field.is_some() || part.is_empty();
        }
        let is_valid = is_valid && parts.next().is_none() && time[2].is_some();
        is_valid
            .then_some(Self::At(time))
            .ok_or("expected a time of day, such as 23:30:00, or :00:00 for every hour".into())
    }

    /// The time that remains from now.
    pub fn left(self) -> Duration {
        match self {
            Self::After(time) => time,
            Self::At(time) => until(time, &Zoned::now()),
        }
    }
}

/// Returns the time until the next match. Stepping minute by minute is also right on the days when daylight saving time
/// changes.
fn until([hour, minute, second]: [Option<i8>; 3], now: &Zoned) -> Duration {
    let first = SignedDuration::new((second.unwrap_or(0) - now.second()).into(), -now.subsec_nanosecond());
    let waits = (0..3 * 24 * 60).map(|minutes| first + SignedDuration::from_mins(minutes));
    let is_match = |wait: &SignedDuration| {
        let then = now.saturating_add(*wait);
        hour.is_none_or(|hour| hour == then.hour()) && minute.is_none_or(|minute| minute == then.minute())
    };
    // A timer that ends a little early must not find the same moment again.
    waits.filter(|wait| wait.as_millis() > 100).find(is_match).unwrap_or_default().unsigned_abs()
}

/// The limits on the age and the size of the recorded data that stays on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub age: Option<Duration>,
    pub size: Option<u64>,
}

impl Retention {
    pub fn is_set(self) -> bool {
        self != Self::default()
    }
}

/// What the JDK's recorder is to record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JdkSettings {
    /// One of the JDK's own configurations, such as `profile`.
    Named(String),
    File(String),
    Events(Vec<String>),
}

impl JdkSettings {
    pub(crate) fn parse(text: &str) -> Self {
        match text.strip_prefix('+') {
            Some(list) => {
                Self::Events(list.split('+').filter(|name| !name.is_empty()).map(Into::into).collect())
            }
            None if text.contains(['/', '.']) => Self::File(text.into()),
            None if text.is_empty() => Self::Named("default".into()),
            None => Self::Named(text.to_lowercase()),
        }
    }
}

/// Where profiles are sent.
#[derive(Clone, PartialEq, Eq)]
pub enum Receiver {
    Url(String),
    /// The `OTEL_*` environment variables give the address.
    FromEnvironment,
}

/// The address is not shown, because it may hold a secret.
impl std::fmt::Debug for Receiver {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Receiver")
    }
}

impl Receiver {
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        match text.to_lowercase().split_once("://") {
            None if text.is_empty() => Ok(Self::FromEnvironment),
            Some(("http" | "https", rest)) if !rest.is_empty() => Ok(Self::Url(text.into())),
            _ => Err("expected an address that starts with http:// or https://".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_next_one_that_fits() {
        let now =
            "2026-03-01T10:20:30.5Z".parse::<jiff::Timestamp>().unwrap().to_zoned(jiff::tz::TimeZone::UTC);
        for (text, seconds) in
            [("10:21", 29.5), ("10:20:30", 86399.5), (":00:00", 2369.5), ("::10", 39.5), ("9:20:31", 82800.5)]
        {
            let Ok(When::At(time)) = When::parse(text) else { panic!("{text}") };
            assert_eq!(until(time, &now).as_secs_f64(), seconds, "{text}");
        }
        for text in ["24:00", "1:60", "1:2:3:4", "::", "a:00"] {
            assert!(When::parse(text).is_err(), "{text}");
        }
    }
}
