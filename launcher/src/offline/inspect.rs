//! `jfr stats`, `jfr dump` and `jfr repair`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::printable;
use serde::Serialize;
use serde_json::json;

use super::input::Input;
use super::output::Output;
use crate::console;

#[derive(Clone, Default, Serialize)]
struct Share {
    name: String,
    bytes: u64,
    count: u64,
    /// For a pool: the entries that differ from all others in their chunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    distinct: Option<u64>,
}

impl Share {
    fn add(&mut self, bytes: u64, count: u64, distinct: Option<u64>) {
        (self.bytes, self.count) = (self.bytes + bytes, self.count + count);
        self.distinct = distinct.map(|distinct| distinct + self.distinct.unwrap_or(0));
    }
}

/// Largest first, and their total.
fn ranked(shares: BTreeMap<String, Share>) -> (Vec<Share>, Share) {
    let mut total = Share { name: "total".into(), ..Share::default() };
    shares.values().for_each(|share| total.add(share.bytes, share.count, share.distinct));
    let mut shares: Vec<_> = shares.into_iter().map(|(name, share)| Share { name, ..share }).collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.bytes));
    (shares, total)
}

pub fn stats(file: &Path, as_json: bool) -> Result<ExitCode> {
    let (mut pools, mut events) = (BTreeMap::<String, Share>::new(), BTreeMap::<String, Share>::new());
    let (mut chunks, mut bytes) = (0, 0);
    Input::for_each_chunk(file, |chunk| {
        (chunks, bytes) = (chunks + 1, bytes + chunk.size());
        let mut of_types = vec![Share::default(); chunk.types().len()];
        chunk.events().for_each(|event| of_types[event.fields.kind.index].add(event.size as u64, 1, None));
        for (kind, share) in chunk.types().iter().zip(of_types) {
            let pool = chunk.pool(kind);
            if pool.count() > 0 {
                let distinct = chunk.constants(kind).map(|(_, bytes, _)| bytes).collect::<HashSet<_>>().len();
                pools.entry(kind.name.clone()).or_default().add(
                    pool.bytes,
                    pool.count() as u64,
                    Some(distinct as u64),
                );
            }
            if share.count > 0 {
                events.entry(kind.name.clone()).or_default().add(share.bytes, share.count, None);
            }
        }
        Ok(())
    })?;
    let ((pools, of_pools), (events, of_events)) = (ranked(pools), ranked(events));
    if as_json {
        let totals = json!({ "pools": of_pools, "events": of_events });
        return console::print_json(
            &json!({ "bytes": bytes, "chunks": chunks, "pools": pools, "events": events, "totals": totals }),
        );
    }
    let row = |Share { name, bytes, count, distinct }: &Share| {
        format!(
            "{bytes:>12} {count:>10} {:>10}  {}\n",
            distinct.map_or(String::new(), |distinct| distinct.to_string()),
            printable(name)
        )
    };
    let table = |last, name, shares: &[Share], total| {
        format!("\n{:>12} {:>10} {last:>10}  {name}\n", "bytes", "count")
            + &shares.iter().chain([total]).map(row).collect::<String>()
    };
    let head = format!("{bytes} bytes in {chunks} chunk{}\n", if chunks == 1 { "" } else { "s" });
    console::print(
        &[
            head,
            table("distinct", "constant pool", &pools, &of_pools),
            table("", "event type", &events, &of_events),
        ]
        .concat(),
    )
}

/// Another constant, by its name where it has one.
fn label(object: Object) -> serde_json::Value {
    let name = |object: Object| {
        ["name", "javaName", "osName", "string", "description"]
            .iter()
            .find_map(|field| object.text(field))
            .map(String::from)
    };
    let owner = object.get("type").object().filter(|_| object.kind.short_name() == "Method").and_then(name);
    match (owner, name(object)) {
        (Some(owner), Some(name)) => format!("{owner}.{name}").into(),
        (_, name) => name.unwrap_or_else(|| format!("a {}", object.kind.short_name())).into(),
    }
}

fn to_json(value: Value, is_pooled: bool) -> serde_json::Value {
    match value.unwrapped() {
        Value::Null => serde_json::Value::Null,
        Value::Boolean(value) => value.into(),
        Value::Integer(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Text(text) => text.into(),
        Value::Object(object) if is_pooled || object.kind.is_simple => label(object),
        Value::Object(object) => object
            .fields()
            .map(|(field, value)| (field.name.clone(), to_json(value, field.is_pooled)))
            .collect(),
        Value::Array(array) => array.iter().map(|element| to_json(element, is_pooled)).collect(),
    }
}

/// One line of JSON for each entry, after its key.
pub fn dump(pool: &str, file: &Path) -> Result<ExitCode> {
    Output::open("-".as_ref(), &[])?.stream(|out| {
        let (mut names, mut is_found) = (BTreeSet::new(), false);
        Input::for_each_chunk(file, |chunk| {
            for kind in chunk.types().iter().filter(|kind| chunk.pool(kind).count() > 0) {
                names.insert(kind.name.clone());
                if [&*kind.name, kind.short_name()].iter().any(|name| name.eq_ignore_ascii_case(pool)) {
                    is_found = true;
                    writeln!(
                        out,
                        "# {} in the chunk at offset {}",
                        printable(&kind.name),
                        chunk.header.offset
                    )?;
                    chunk
                        .constants(kind)
                        .try_for_each(|(key, _, value)| writeln!(out, "{key}\t{}", to_json(value, false)))?;
                }
            }
            Ok(())
        })?;
        ensure!(
            is_found,
            "{} has no pool {pool}; it has {}",
            file.display(),
            Vec::from_iter(names).join(", ")
        );
        Ok(())
    })
}

pub fn repair(input: &Path, output: &Path) -> Result<ExitCode> {
    let (mut chunks, mut events) = (0, 0);
    let status = Output::open(output, &[input.into()])?.stream(|out| {
        Input::for_each_chunk(input, |chunk| {
            (chunks, events) = (chunks + 1, events + chunk.events().count());
            Ok(out.write_all(&chunk.repaired())?)
        })
    })?;
    console::error(&format!(
        "wrote {}: {events} events in {chunks} chunk{}",
        output.display(),
        if chunks == 1 { "" } else { "s" }
    ));
    Ok(status)
}
