//! Checks that the files of a crate form no import cycle.
//!
//! A file imports from another if a `use`, a path in its code or a macro call names an item that the other defines.
//! Re-exports are followed to the definition. A `mod` declaration is no import, and test code is left out. The check
//! knows no types, so it does not see a method call whose `impl` block is in a third file.
//!
//! `JVMPROF_CRATES=agent,crates/jvm cargo test -p jvm-tests --test imports` checks those crates instead of the usual.

mod graph;
mod modules;
mod planted;

use anyhow::{Result, ensure};
use jvm_tests::paths;

use graph::ImportGraph;
use modules::Crate;

/// The folders of the crates that must stay free of cycles.
const ACYCLIC_CRATES: &[&str] = &[
    "agent",
    "collector",
    "crates/analysis",
    "crates/bytecode",
    "crates/control",
    "crates/jfr",
    "crates/jvm",
    "crates/model",
    "crates/options",
    "crates/output",
    "crates/push",
    "crates/recording",
    "crates/sampler",
    "crates/symbols",
    "crates/views",
    "jvm-tests",
    "launcher",
];

#[test]
fn files_form_no_import_cycle() -> Result<()> {
    let chosen = std::env::var("JVMPROF_CRATES");
    let folders = chosen.as_ref().map_or(ACYCLIC_CRATES.to_vec(), |list| list.split(',').collect());
    let mut report = String::new();
    for folder in folders {
        let sources = paths::workspace().join(folder).join("src");
        let roots: Vec<_> = ["lib.rs", "main.rs"]
            .iter()
            .map(|name| sources.join(name))
            .filter(|root| root.exists())
            .collect();
        ensure!(!roots.is_empty(), "{folder} is no crate");
        for root in roots {
            let parsed = Crate::parse(&root)?;
            report.extend(ImportGraph::of(&parsed).cycles().iter().map(|cycle| format!("\n{cycle}")));
        }
    }
    let report = report.replace(&format!("{}/", paths::workspace().display()), "");
    ensure!(
        report.is_empty(),
        "these files import from each other; move what they share into a file below both\n{report}"
    );
    Ok(())
}
