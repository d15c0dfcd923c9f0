//! `jfr dump` and `jfr repair`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::printable;

use super::input::Input;
use super::output::Output;
use crate::console;

/// Describes a constant that another refers to, by its name if it has one.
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

/// Prints each entry of a constant pool as its key and one line of JSON.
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
            "{} has no pool {pool}; its constant pools are {}",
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
