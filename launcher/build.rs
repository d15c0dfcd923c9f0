//! Builds the agent, for the launcher to carry. Stable Cargo cannot depend on a `cdylib`'s file.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [&str; 7] =
    ["agent", "collector", "crates", "report/dist", "report/src", "Cargo.lock", "Cargo.toml"];

fn main() {
    // Packagers who have built the agent in their own way name it here.
    println!("cargo::rerun-if-env-changed=JVMPROF_AGENT");
    let agent = env::var_os("JVMPROF_AGENT").map_or_else(build_agent, PathBuf::from);
    let copy = Path::new(&env::var_os("OUT_DIR").unwrap()).join("libprofiler.so");
    std::fs::copy(&agent, copy).unwrap_or_else(|error| panic!("cannot read {}: {error}", agent.display()));
    env::var_os("JVMPROF_AGENT").inspect(|_| println!("cargo::rerun-if-changed={}", agent.display()));
}

fn build_agent() -> PathBuf {
    let workspace = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().to_owned();
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    // OUT_DIR is <target>/<profile>/build/<package>/out. Every profile shares one build of the agent, in a
    // folder of its own because the outer Cargo has locked the usual one.
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let folder = out.ancestors().nth(4).unwrap().join("carried-agent");
    let platform = env::var("TARGET").unwrap();
    let status = Command::new(env::var_os("CARGO").unwrap())
        .current_dir(workspace)
        .args([
            "build",
            "--quiet",
            "--release",
            "--locked",
            "--package",
            "jvmprof-agent",
            "--target",
            &platform,
        ])
        .arg("--target-dir")
        .arg(&folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cannot run Cargo");
    assert!(status.success(), "the agent did not build");
    folder.join(platform).join("release/libprofiler.so")
}
