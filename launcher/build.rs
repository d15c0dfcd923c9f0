//! Builds the agent that the launcher embeds. Stable Cargo cannot depend on a `cdylib`'s file, so this runs Cargo again.
//!
//! The agent is not a default member of the workspace, so this is its only build under `cargo build --release`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIBRARY: &str = "libprofiler.so";
const AGENT_SOURCES: [&str; 7] =
    ["agent", "collector", "crates", "report/dist", "report/src", "Cargo.lock", "Cargo.toml"];

fn main() {
    // On other systems the launcher only reads files, and has no agent.
    if env::var("CARGO_CFG_TARGET_OS").unwrap() != "linux" {
        return println!("cargo::rerun-if-changed=build.rs");
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    // Packagers who have built the agent in their own way name it here.
    println!("cargo::rerun-if-env-changed=JVMPROF_AGENT");
    let agent = match env::var_os("JVMPROF_AGENT").map(PathBuf::from) {
        Some(prebuilt) => {
            println!("cargo::rerun-if-changed={}", prebuilt.display());
            prebuilt
        }
        None => build_agent(&out_dir),
    };
    fs::copy(&agent, out_dir.join(LIBRARY))
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", agent.display()));
}

fn build_agent(out_dir: &Path) -> PathBuf {
    let workspace = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().to_owned();
    for source in AGENT_SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let platform = env::var("TARGET").unwrap();
    // OUT_DIR is <target>/<profile>/build/<package>/out. With `--target`, the platform's folder precedes the profile's.
    let build_dir = out_dir.ancestors().find(|folder| folder.ends_with("build"));
    let profile_dir = build_dir.and_then(Path::parent).expect("OUT_DIR is inside a profile's build folder");
    // The outer Cargo has locked its target folder. All profiles, and `build_library` in scripts/common.sh, share this one.
    let platform_dir = profile_dir.parent().filter(|folder| folder.ends_with(&platform));
    let target_dir = platform_dir.unwrap_or(profile_dir).with_file_name("agent-build");
    let status = cargo(&platform)
        .current_dir(workspace)
        .args(["build", "--quiet", "--locked", "--profile=agent", "--package=jvmprof-agent"])
        .args(["--target", &platform])
        .arg("--target-dir")
        .arg(&target_dir)
        .status()
        .expect("cannot run Cargo");
    assert!(status.success(), "the agent did not build");

    let agent = target_dir.join(platform).join("agent").join(LIBRARY);
    if env::var("PROFILE").unwrap() == "release" {
        let copy = profile_dir.join(LIBRARY);
        replace(&agent, &copy).unwrap_or_else(|error| panic!("cannot write {}: {error}", copy.display()));
    }
    agent
}

/// Cargo, without the variables that describe this build script's own package. `ring` watches some of those, and
/// would be rebuilt, with the agent, whenever the outer profile differed from the last one.
fn cargo(platform: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap());
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if ["CARGO_CFG_", "CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|prefix| name.starts_with(prefix))
            || ["DEBUG", "HOST", "OPT_LEVEL", "OUT_DIR", "PROFILE", "TARGET"].contains(&name.as_str())
        {
            cargo.env_remove(name);
        }
    }
    // The outer Cargo may have had its linker from `--config`, or from the configuration of another folder.
    if let Some(linker) = env::var_os("RUSTC_LINKER") {
        let variable = format!("CARGO_TARGET_{}_LINKER", platform.to_uppercase().replace('-', "_"));
        cargo.env(variable, linker).env_remove("RUSTC_LINKER");
    }
    // Under `cargo clippy`, the agent is still compiled by rustc.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
}

/// Copies a file under a new inode, because a running JVM may have the old library mapped.
fn replace(source: &Path, destination: &Path) -> io::Result<()> {
    let temporary = destination.with_extension("so.new");
    fs::copy(source, &temporary)?;
    fs::rename(temporary, destination)
}
