//! What several test modules share.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, compile, paths};

/// A file in the folder of the first release's recordings.
pub fn fixture(file: &str) -> PathBuf {
    paths::workspace().join("jvm-tests/recordings/version-1").join(file)
}

pub fn recording(name: &str) -> PathBuf {
    fixture(&format!("{name}.jfr.gz"))
}

/// The lines of a list in `version-1`, without comments and blank lines.
pub fn released_list(name: &str) -> Result<Vec<String>> {
    let text = fs::read_to_string(
        paths::workspace().join(format!("jvm-tests/tests/released/version-1/{name}.txt")),
    )?;
    let lines: Vec<String> =
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect();
    ensure!(!lines.is_empty(), "the list {name} is empty");
    Ok(lines)
}

/// A JVM that runs a class of `workloads/released`.
pub fn workload(main_class: &str) -> Result<Jvm> {
    let used = [compile::workloads()?, compile::api()?];
    let own = compile::java(&paths::workloads().join("released"), 8, &used)?;
    Ok(used.into_iter().chain([own]).fold(Jvm::new(Jdk::newest(), main_class), Jvm::class_path))
}
