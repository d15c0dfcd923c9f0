//! Parsers of option values. Each error says what was expected.

use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) const SIGVTALRM: i32 = 26;
pub(crate) const SIGPROF: i32 = 27;

pub(crate) type Parsed<T> = Result<T, String>;

/// Parses a decimal number followed by one of `units`, and returns it in the unit whose factor is 1.
fn quantity(text: &str, units: &[(&str, u64)], range: RangeInclusive<u64>) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_start()))?;
    let value = (number.parse::<f64>().ok()? * *factor as f64).round() as u64;
    range.contains(&value).then_some(value)
}

const SECOND: u64 = 1_000_000_000;

const NANOSECONDS: [(&str, u64); 9] = [
    ("", 1),
    ("n", 1),
    ("ns", 1),
    ("u", 1000),
    ("us", 1000),
    ("µs", 1000),
    ("m", 1_000_000),
    ("ms", 1_000_000),
    ("s", SECOND),
];

const BYTES: [(&str, u64); 8] = [
    ("", 1),
    ("b", 1),
    ("k", 1 << 10),
    ("kb", 1 << 10),
    ("m", 1 << 20),
    ("mb", 1 << 20),
    ("g", 1 << 30),
    ("gb", 1 << 30),
];

const SECONDS: [(&str, u64); 6] = [
    ("", SECOND),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86400 * SECOND),
];

/// Whether the text is a number, with or without one of the units that any option takes.
pub(crate) fn is_quantity(text: &str) -> bool {
    [&NANOSECONDS[..], &BYTES, &SECONDS].iter().any(|units| quantity(text, units, 0..=u64::MAX).is_some())
}

/// Returns `None` for a value that is absent or 0, which many options take for their default.
pub(crate) fn unless_zero<T>(text: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (!["", "0"].contains(&text)).then(|| parse(text)).transpose()
}

/// Parses a sampling interval.
pub(crate) fn interval(text: &str) -> Parsed<Duration> {
    quantity(text, &NANOSECONDS, 1000..=3600 * SECOND).map(Duration::from_nanos).ok_or_else(|| {
        "expected a time from 50us to 3600s, such as 10ms; a bare number is in nanoseconds".into()
    })
}

pub(crate) fn threshold(text: &str) -> Parsed<Duration> {
    quantity(text, &NANOSECONDS, 0..=3600 * SECOND).map(Duration::from_nanos).ok_or_else(|| {
        "expected a time from 0 to 3600s, such as 10ms; a bare number is in nanoseconds".into()
    })
}

/// A number of events.
pub(crate) fn period(text: &str) -> Parsed<u64> {
    quantity(text, &[("", 1), ("k", 1000), ("m", 1_000_000), ("g", SECOND)], 1..=1000 * SECOND)
        .ok_or_else(|| "expected a number of events from 1 to 1000g, such as 100 or 2m".into())
}

/// Parses the allocation interval, which is limited because the JVM takes it as an `int`.
pub(crate) fn allocation_interval(text: &str) -> Parsed<u64> {
    quantity(text, &BYTES, 0..=1 << 30).ok_or_else(|| "expected a size up to 1g, such as 512k".into())
}

/// Parses `interval=` as a size. A time stands for as many bytes as it has nanoseconds, as in async-profiler.
pub(crate) fn interval_in_bytes(text: &str) -> Parsed<u64> {
    allocation_interval(text).or_else(|problem| quantity(text, &NANOSECONDS, 0..=1 << 30).ok_or(problem))
}

/// Parses a duration, whose default unit is seconds.
pub fn seconds(text: &str) -> Result<Duration, String> {
    quantity(text, &SECONDS, 1_000_000..=3650 * 86400 * SECOND)
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a time from 1ms to 3650d, such as 30s, 5m, 2h or 1d".into())
}

/// A size in bytes, from `min_kib` to a terabyte.
pub(crate) fn size(text: &str, min_kib: u64) -> Parsed<u64> {
    quantity(text, &BYTES, min_kib << 10..=1 << 40).ok_or_else(|| {
        let min = if min_kib < 1024 { format!("{min_kib}k") } else { format!("{}m", min_kib >> 10) };
        format!("expected a size from {min} to 1024g")
    })
}

pub(crate) fn count(text: &str, range: RangeInclusive<usize>) -> Parsed<usize> {
    let (min, max) = (range.start(), range.end());
    let count = text.parse().ok().filter(|count| range.contains(count));
    count.ok_or_else(|| format!("expected a whole number from {min} to {max}"))
}

/// Parses `N` or `N/M`: the maximum depth of a complete stack, and how many frames of a deeper stack are kept.
pub(crate) fn depths(text: &str) -> Parsed<(usize, usize)> {
    let (depth, kept) = text.split_once('/').unwrap_or((text, text));
    let depth = count(depth, 1..=65536)?;
    Ok((depth, count(kept, 1..=depth)?))
}

/// A signal that neither the JVM nor the C library needs. A second one, after `/`, is for wall sampling.
pub(crate) fn signal(text: &str) -> Parsed<(i32, i32)> {
    const USR1: i32 = 10;
    const STKFLT: i32 = 16;
    const PWR: i32 = 30;
    // The JDK's networking library wakes blocked threads with SIGRTMAX - 2.
    let is_free =
        |signal: &i32| matches!(*signal, USR1 | STKFLT | SIGVTALRM | SIGPROF | PWR | 34..=61 | 63 | 64);
    let one = |text: &str| {
        text.parse()
            .ok()
            .filter(is_free)
            .ok_or("expected a signal that the JVM leaves free: 10, 16, 26, 27, 30 or 34 to 61")
    };
    let (cpu, wall) = text.split_once('/').unwrap_or((text, text));
    Ok((one(cpu)?, one(wall)?))
}

pub(crate) fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!(
            "expected one of {}; the nearest is {}",
            names.join(", "),
            nearest(text, names.iter().copied())
        )
    })
}

pub(crate) fn nearest<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let text: String = text.chars().take(64).flat_map(char::to_lowercase).collect();
    let similarity = |name: &&str| strsim::normalized_damerau_levenshtein(&text, name);
    names.max_by(|a, b| similarity(a).total_cmp(&similarity(b))).unwrap_or_default()
}

/// Parses a percentage, with or without `%`, and returns it as a fraction.
pub fn share(text: &str) -> Parsed<f64> {
    let percent =
        text.trim().trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=1e6).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "expected a percentage, such as 5%".into())
}

/// Parses a fraction from 0 to 1, or a percentage with `%`.
pub fn ratio(text: &str) -> Parsed<f64> {
    let ratio = if text.trim().ends_with('%') { share(text).ok() } else { text.trim().parse().ok() };
    ratio
        .filter(|ratio| (0.0..=1.0).contains(ratio))
        .ok_or_else(|| "expected a share such as 20% or 0.2".into())
}

/// Parses a list such as `cpu:1000;alloc:200`.
pub(crate) fn rate_limits(text: &str) -> Parsed<Vec<(&'static str, u32)>> {
    let events = ["cpu", "wall", "alloc", "lock", "trace", "nativemem", "nativelock", "span"];
    let limit = |pair: &str| {
        let (event, limit) = pair.split_once(':').ok_or("expected EVENT:N, such as cpu:1000;alloc:200")?;
        let event = choice(event.trim(), &events.map(|name| (name, name)))?;
        Ok((event, period(limit.trim())?.min(u32::MAX.into()) as u32))
    };
    text.split([';', ',', '+']).map(limit).collect()
}

/// Parses packages or classes, separated by commas, into dotted names. Each may end in `.*`, and a dot alone is the
/// unnamed package.
pub(crate) fn packages(text: &str) -> Parsed<Vec<String>> {
    let package = |name: &str| {
        let dotted = name.trim().replace('/', ".");
        let prefix = dotted.trim_end_matches('*').trim_end_matches('.');
        let is_valid =
            dotted == "." || !prefix.is_empty() && !prefix.contains(|c: char| c == '*' || c.is_whitespace());
        is_valid
            .then(|| prefix.to_owned())
            .ok_or("expected a package such as com.acme, or . for the unnamed package")
    };
    Ok(text.split(',').map(package).collect::<Result<_, _>>()?)
}

pub(crate) fn rows(text: &str) -> Parsed<u16> {
    text.trim()
        .parse()
        .ok()
        .filter(|&rows| rows > 0)
        .ok_or_else(|| "expected a number from 1 to 65535".into())
}
