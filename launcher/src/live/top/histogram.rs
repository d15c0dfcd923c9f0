//! The heap's objects by class, as the JVM counts them.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};
use jvmprof_model::Method;

use crate::live::attach;
use crate::live::target::Process;

const MAX_RESPONSE_BYTES: u64 = 1 << 20;

pub struct Class {
    pub name: Box<str>,
    pub objects: u64,
    pub bytes: u64,
}

/// Parses a line such as `   1:   12345   678900  [B (java.base@25)`.
fn parse(line: &str) -> Option<Class> {
    let mut words = line.split_whitespace().skip(1);
    let (objects, bytes) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    Some(Class { name: Method::class(words.next()?).name, objects, bytes })
}

/// Takes the histogram, largest class first. It includes unreachable objects, which spares the application a full
/// collection.
pub fn take(process: &Process) -> Result<Vec<Class>> {
    let answer = attach::jcmd(process, "GC.class_histogram -all")?;
    let lines = answer.text.take(MAX_RESPONSE_BYTES).split(b'\n').collect::<Result<Vec<_>, _>>()?;
    let classes: Vec<_> = lines.iter().filter_map(|line| parse(&String::from_utf8_lossy(line))).collect();
    ensure!(answer.succeeded && !classes.is_empty(), "the JVM gives no histogram");
    Ok(classes)
}
