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
    java(&paths::workspace().join("api/jvmprof"), 8, &[])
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

/// Builds the Spring Boot service with Maven, as a `jar` or a `war`, and returns the archive's path.
pub fn spring_service(archive: &str) -> Result<PathBuf> {
    let (project, repository) =
        (paths::workspace().join("jvm-tests/spring"), paths::workspace().join(".cache/maven"));
    let mut sources: Vec<PathBuf> =
        fs::read_dir(project.join("src"))?.flatten().map(|entry| entry.path()).collect();
    sources.push(project.join("pom.xml"));
    sources.sort();
    let mut mvn = Command::new("mvn");
    mvn.args(["--batch-mode", "--quiet", "package", "-Doutput=${user.dir}", "--file"])
        .arg(project.join("pom.xml"));
    mvn.arg(format!("-Darchive={archive}")).arg(format!("-Dmaven.repo.local={}", repository.display()));
    Ok(cached(mvn, (), &sources)?.join(format!("shop.{archive}")))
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

fn native_with(source: &str, flags: &[&str]) -> Result<PathBuf> {
    let (stem, extension) = source.split_once('.').context("a source file has an extension")?;
    let library = format!("lib{stem}.so");
    let include = Jdk::newest().home.join("include");
    let folder = paths::workloads().join("native");

    let mut cc = Command::new(if extension == "c" { "cc" } else { "c++" });
    cc.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread", "-g", "-o", &library]);
    cc.args(flags).arg("-I").arg(include.join("linux")).arg("-I").arg(include);
    cc.arg(folder.join(source)).arg("-ldl");
    Ok(cached(cc, std::env::consts::ARCH, &[folder.join(source), folder.join("burn.h")])?.join(library))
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
