//! Where the sources, the product and the compiled workloads are.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::tool::run_tool;

/// The root of the workspace.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is inside the workspace")
}

/// The sources of the workloads.
pub fn workloads() -> PathBuf {
    workspace().join("jvm-tests/workloads")
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// The folder with the product: `JVMPROF_BUILD`, or else a release build that is made once.
pub fn build() -> &'static Path {
    static BUILD: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = env::var_os("JVMPROF_BUILD") {
            return path::absolute(folder).expect("JVMPROF_BUILD names a folder");
        }
        run_tool(Command::new(env!("CARGO")).args(["build", "--release"]).current_dir(workspace()))
            .expect("the product builds");
        target().join("release")
    });
    &BUILD
}

/// The library for `-agentpath`.
pub fn agent() -> PathBuf {
    build().join("libprofiler.so")
}

/// The number of the line of a workload that ends in `// marker`.
pub fn marked_line(class: &str, marker: &str) -> Result<i64> {
    let source = fs::read_to_string(workloads().join(format!("{class}.java")))?;
    let marked = (1..).zip(source.lines()).find(|(_, line)| line.ends_with(&format!("// {marker}")));
    Ok(marked.with_context(|| format!("{class}.java has no line marked {marker}"))?.0)
}
