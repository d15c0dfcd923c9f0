//! Compiles workloads once, into a cache under the target folder that is keyed by their content.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use nix::fcntl::{Flock, FlockArg};

use crate::tool::run_tool;
use crate::{Jdk, paths};

/// The class path of the Java 8 workloads.
pub fn workloads() -> Result<PathBuf> {
    java(&paths::workloads(), 8, &[])
}

/// Compiles the `.java` files directly inside `folder` for a Java `release`, and returns their class path.
///
/// Workloads that need a newer Java go in a folder of their own, with [`workloads`] as their `class_path`.
pub fn java(folder: &Path, release: u32, class_path: &[PathBuf]) -> Result<PathBuf> {
    let jdk = Jdk::all().iter().find(|jdk| jdk.version >= release);
    let jdk = jdk.with_context(|| format!("{} needs JDK {release} or later", folder.display()))?;
    let mut sources: Vec<PathBuf> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
    sources.sort();

    let mut javac = Command::new(jdk.tool("javac"));
    // `--release` would hide `jdk.jfr` from Java 8. The `options` lint is off because it asks for
    // `--release`.
    javac.args(["-source", &release.to_string(), "-target", &release.to_string()]);
    javac.args(["-Xlint:all,-options", "-Werror", "-g", "-encoding", "UTF-8", "-d", "."]);
    if !class_path.is_empty() {
        javac.arg("-cp").arg(std::env::join_paths(class_path)?);
    }
    javac.args(&sources);
    cached(javac, jdk.version, &sources)
}

/// The class path of the workloads that need virtual threads, to be used beside [`workloads`].
pub fn virtual_thread_workloads() -> Result<PathBuf> {
    java(&paths::workloads().join("virtual"), 21, &[workloads()?])
}

/// The class path of the Java API.
pub fn api() -> Result<PathBuf> {
    java(&paths::workspace().join("api/src/main/java/jvmprof"), 8, &[])
}

/// The class path of the benchmark's workloads.
pub fn bench_workloads() -> Result<PathBuf> {
    java(&paths::workspace().join("jvm-tests/bench"), 8, &[api()?])
}

/// Makes a jar for `-javaagent` that lets `class`, from the class path, redefine classes.
pub fn java_agent(class: &str) -> Result<PathBuf> {
    let folder = paths::target().join("workloads");
    fs::create_dir_all(&folder)?;
    let manifest = folder.join(format!("{class}.mf"));
    fs::write(&manifest, format!("Premain-Class: {class}\nCan-Redefine-Classes: true\n"))?;
    let mut jar = Command::new(Jdk::newest().tool("jar"));
    jar.args(["cfm", "agent.jar"]).arg(&manifest);
    Ok(cached(jar, (), &[manifest])?.join("agent.jar"))
}

/// Packages one of the Maven projects in `jvm-tests` with this property, and returns the folder of its output.
fn maven(project: &str, property: &str) -> Result<PathBuf> {
    let (project, repository) =
        (paths::workspace().join("jvm-tests").join(project), paths::workspace().join(".cache/maven"));
    let mut sources: Vec<PathBuf> =
        fs::read_dir(project.join("src"))?.flatten().map(|entry| entry.path()).collect();
    sources.push(project.join("pom.xml"));
    sources.sort();
    let mut mvn = Command::new("mvn");
    mvn.args(["--batch-mode", "--quiet", "package", "-Doutput=${user.dir}", "--file"])
        .arg(project.join("pom.xml"));
    mvn.arg(format!("-D{property}")).arg(format!("-Dmaven.repo.local={}", repository.display()));
    cached(mvn, (), &sources)
}

/// Builds the Spring Boot service as a `jar` or a `war`, and returns the archive's path.
pub fn spring_service(archive: &str) -> Result<PathBuf> {
    Ok(maven("spring", &format!("archive={archive}"))?.join(format!("shop.{archive}")))
}

/// Builds the Spring Boot service for the OpenTelemetry agent. The folder has `traced.jar`, and that agent as
/// `opentelemetry-javaagent.jar`.
pub fn traced_service() -> Result<PathBuf> {
    maven("traced", "maven.test.skip")
}

/// Builds the Java API's Maven project, and returns the path of the extension for the OpenTelemetry agent.
pub fn open_telemetry_extension() -> Result<PathBuf> {
    let mut sources = vec![paths::workspace().join("api/pom.xml")];
    for folder in ["api/src/main/java/jvmprof", "api/src/opentelemetry/java/jvmprof"] {
        sources.extend(fs::read_dir(paths::workspace().join(folder))?.flatten().map(|entry| entry.path()));
    }
    sources.sort();
    let mut script = Command::new(paths::workspace().join("scripts/build-api.sh"));
    script.arg(".");
    Ok(cached(script, (), &sources)?.join("jvmprof-opentelemetry.jar"))
}

/// The package of async-profiler's classes, and the one that a shaded copy has them in.
pub const PUBLISHED_PACKAGE: &str = "one.profiler";
pub const SHADED_PACKAGE: &str = "shaded.profiler";

/// Builds a jar of the programs that use async-profiler, whose classes it has in `package`.
pub fn embedders(package: &str) -> Result<PathBuf> {
    Ok(maven("embedders", &format!("shaded={package}"))?.join("embedders.jar"))
}

/// The ELF section that holds the unwind information of a library without frame pointers.
#[derive(Clone, Copy, Debug)]
pub enum UnwindTable {
    EhFrame,
    DebugFrame,
}

/// Compiles `workloads/native/<source>`, C or C++, into `lib<stem>.so`, and returns the library's path.
pub fn native(source: &str) -> Result<PathBuf> {
    // Unoptimised code has no inlining, and every function keeps its frame pointer.
    native_with(source, &["-O0"])
}

/// Like [`native`], but optimised and without frame pointers. Tail calls are off, so every caller keeps its
/// frame.
pub fn frameless(source: &str, table: UnwindTable) -> Result<PathBuf> {
    let table = match table {
        UnwindTable::EhFrame => "-fasynchronous-unwind-tables",
        UnwindTable::DebugFrame => "-fno-asynchronous-unwind-tables",
    };
    native_with(source, &["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", table])
}

/// Like [`native`], for a source that has a `main` function and uses the C API.
pub fn native_program(source: &str) -> Result<PathBuf> {
    link(source, "program", &["-O0", "-I", &paths::workspace().join("api/include").to_string_lossy()])
}

fn native_with(source: &str, flags: &[&str]) -> Result<PathBuf> {
    let (stem, _) = source.split_once('.').context("a source file has an extension")?;
    link(source, &format!("lib{stem}.so"), &[flags, &["-shared"]].concat())
}

fn link(source: &str, output: &str, flags: &[&str]) -> Result<PathBuf> {
    let include = Jdk::newest().home.join("include");
    let folder = paths::workloads().join("native");

    let mut cc = Command::new(if source.ends_with(".c") { "cc" } else { "c++" });
    cc.args(["-Wall", "-Wextra", "-Werror", "-fPIC", "-pthread", "-g", "-o", output]);
    cc.args(flags).arg("-I").arg(include.join("linux")).arg("-I").arg(include);
    cc.arg(folder.join(source)).arg("-ldl");
    Ok(cached(cc, std::env::consts::ARCH, &[folder.join(source), folder.join("burn.h")])?.join(output))
}

/// Runs `compiler` in a cache folder and returns that folder. The result is reused if the arguments, the
/// compiler's `flavour` and `sources` are unchanged, also across processes. A guest thus finds the host's classes.
fn cached(mut compiler: Command, flavour: impl Hash, sources: &[PathBuf]) -> Result<PathBuf> {
    let mut key = DefaultHasher::new();
    (flavour, compiler.get_args().collect::<Vec<_>>()).hash(&mut key);
    for source in sources {
        fs::read(source).with_context(|| format!("cannot read {}", source.display()))?.hash(&mut key);
    }

    let folder = paths::target().join(format!("workloads/{:016x}", key.finish()));
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join(".lock"))?;
    let _held = Flock::lock(lock, FlockArg::LockExclusive).map_err(|(_, errno)| anyhow!(errno))?;
    let done = folder.join(".done");
    if !done.exists() {
        run_tool(compiler.current_dir(&folder))?;
        File::create(done)?;
    }
    Ok(folder)
}
