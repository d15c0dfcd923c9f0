//! The reader against `jfr print`, field by field, on recordings that each JDK makes itself.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Jdk, Jvm, on_every_jdk};
use jvmprof_jfr::read::{Object, Reader, Value};
use serde_json::Value as Json;

use crate::support::{nanos, printed, with_recorder};

on_every_jdk!(ends: every_field_of_every_event_is_what_the_jdk_prints);

/// The JDK turns ticks into nanoseconds in floating point.
const MAX_ROUNDING_NANOS: i128 = 4;

fn time(printed: &Json) -> Option<i128> {
    Some(printed.as_str()?.parse::<jiff::Timestamp>().ok()?.as_nanosecond())
}

fn agrees(ours: Value, printed: &Json) -> Result<()> {
    let is_equal = match (ours.unwrapped(), printed) {
        (Value::Object(object), Json::Object(_)) => return agrees_in_fields(object, printed),
        (Value::Array(array), Json::Array(elements)) if array.len == elements.len() => {
            return array.iter().zip(elements).try_for_each(|(ours, printed)| agrees(ours, printed));
        }
        (Value::Null, Json::Null) => true,
        (Value::Boolean(value), printed) => *printed == value,
        (Value::Integer(value), printed) if printed.is_u64() => *printed == value as u64,
        // Before JDK 21, `jfr print` shows unsigned numbers with a sign.
        (Value::Integer(value), printed) => printed
            .as_i64()
            .is_some_and(|printed| [0, 1 << 8, 1 << 16, 1 << 32].contains(&value.wrapping_sub(printed))),
        (Value::Float(value), Json::Null) => !value.is_finite(),
        (Value::Float(value), printed) => {
            printed.as_f64().is_some_and(|printed| printed as f32 == value as f32)
        }
        (Value::Text(text), printed) => *printed == *text,
        _ => false,
    };
    ensure!(is_equal, "not {:.200}", printed.to_string());
    Ok(())
}

fn agrees_in_fields(object: Object, printed: &Json) -> Result<()> {
    ensure!(
        printed.as_object().is_some_and(|fields| fields.len() == object.kind.fields.len()),
        "other fields"
    );
    for (field, value) in object.fields() {
        let (name, printed) = (&*field.name, &printed[&field.name]);
        let times = match (field.timestamp, field.timespan) {
            (None, None) => None,
            (Some(_), _) => Some((object.time(name), time(printed))),
            _ => Some((object.span(name), nanos(printed))),
        };
        match times {
            // "Never" and "for ever" are outside the range of a number of nanoseconds.
            Some((ours, theirs)) => match (
                ours.filter(|&ours| ours != i64::MAX),
                theirs.filter(|theirs| theirs.abs() < i64::MAX.into()),
            ) {
                (Some(ours), Some(theirs)) => {
                    ensure!(
                        (i128::from(ours) - theirs).abs() <= MAX_ROUNDING_NANOS,
                        "{name}: {ours}, not {printed}"
                    )
                }
                (ours, theirs) => {
                    ensure!(ours.is_none() && theirs.is_none(), "{name}: {ours:?}, not {printed}")
                }
            },
            None => agrees(value, printed).with_context(|| format!("{}.{name}", object.kind.name))?,
        }
    }
    Ok(())
}

fn every_field_of_every_event_is_what_the_jdk_prints(jdk: &'static Jdk) -> Result<()> {
    let run = with_recorder(Jvm::new(jdk, "Contention")).args(["2", "20000"]).run()?;
    let (mut reader, mut chunks) = (Reader::new(File::open(run.path("jdk.jfr"))?), Vec::new());
    while let Some(chunk) = reader.next_chunk()? {
        chunks.push(chunk);
    }
    ensure!(reader.flaws().1 == 0, "{:?}", reader.flaws());
    let mut unmatched = HashMap::<&str, BTreeMap<i128, Vec<Object>>>::new();
    for event in chunks.iter().flat_map(|chunk| chunk.events()).map(|event| event.fields) {
        let start = event.time("startTime").context("no start")?;
        unmatched.entry(&event.kind.name).or_default().entry(start.into()).or_default().push(event);
    }
    ensure!(unmatched.len() > 30, "{:?}", unmatched.keys());

    // `jfr print` sorts the events by time.
    for event in printed(jdk, &["--stack-depth", "100"], &run.path("jdk.jfr"))? {
        let (kind, values) = (event["type"].as_str().context("no type")?, &event["values"]);
        let start = time(&values["startTime"]).context("no start")?;
        let mut mismatch = anyhow::anyhow!("no such event");
        let mut candidates = unmatched
            .get_mut(kind)
            .context("no such type")?
            .range_mut(start - MAX_ROUNDING_NANOS..=start + MAX_ROUNDING_NANOS);
        let found = candidates.find_map(|(_, events)| {
            let index = events
                .iter()
                .position(|&ours| agrees_in_fields(ours, values).map_err(|error| mismatch = error).is_ok())?;
            Some(events.remove(index))
        });
        ensure!(found.is_some(), "{mismatch:#} in {:.2000}", event.to_string());
    }
    let left: Vec<_> =
        unmatched.values().flat_map(BTreeMap::values).flatten().map(|event| &event.kind.name).collect();
    ensure!(left.is_empty(), "the JDK lacks {left:?}");
    Ok(())
}
