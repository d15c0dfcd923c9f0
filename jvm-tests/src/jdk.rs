//! Finds the installed JDKs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::paths;
use crate::tool::run_tool;

/// The folder in `jre/lib` that holds the native libraries of JDK 8.
pub const JDK_8_ARCH: &str = if cfg!(target_arch = "aarch64") { "aarch64" } else { "amd64" };

#[derive(Debug)]
pub struct Jdk {
    pub home: PathBuf,
    /// The feature release: 8, 11, 17...
    pub version: u32,
}

impl Jdk {
    /// Every JDK to test on, oldest first. There is at least one.
    pub fn all() -> &'static [Jdk] {
        static ALL: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
            let mut all: Vec<Jdk> = java_launchers()
                .iter()
                .map(|java| Jdk::from_launcher(java).expect("a JDK runs; scripts/jdks.sh installs them"))
                .collect();
            all.sort_by_key(|jdk| jdk.version);
            all
        });
        &ALL
    }

    pub fn find(version: u32) -> Option<&'static Jdk> {
        Self::all().iter().find(|jdk| jdk.version == version)
    }

    /// The newest JDK, for tests of behaviour that does not depend on the JDK.
    pub fn newest() -> &'static Jdk {
        Self::all().last().expect("there is at least one JDK")
    }

    /// A program of this JDK, such as `java`, `javac` or `jfr`.
    pub fn libjvm(&self) -> PathBuf {
        let folder = if self.version == 8 { format!("jre/lib/{JDK_8_ARCH}") } else { "lib".into() };
        self.home.join(folder).join("server/libjvm.so")
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    /// The C library that this JDK's programs run on. A JDK from Debian sid has its own.
    pub fn libc(&self) -> Result<PathBuf> {
        let listing = run_tool(Command::new("ldd").arg(self.tool("java")))?.stdout;
        let words = String::from_utf8(listing)?;
        let path = words.split_whitespace().find(|word| word.ends_with("/libc.so.6")).context("no glibc")?;
        Ok(Path::new(path).canonicalize()?)
    }

    /// The flags that choose a garbage collector, such as `Z` or `G1`, if this build of the JDK has it.
    pub fn collector(&self, name: &str) -> Result<Option<[String; 2]>> {
        let flags = ["-XX:+UnlockExperimentalVMOptions".to_owned(), format!("-XX:+Use{name}GC")];
        let probe = Command::new(self.tool("java")).args(&flags).args(["-Xmx64m", "-version"]).output()?;
        Ok(probe.status.success().then_some(flags))
    }

    /// The flag for the layout of object headers that is not this JDK's default, if it has two.
    pub fn other_headers(&self) -> Option<&'static str> {
        match self.version {
            ..25 => None,
            25..27 => Some("-XX:+UseCompactObjectHeaders"),
            _ => Some("-XX:-UseCompactObjectHeaders"),
        }
    }

    /// The flag that lets workloads load native libraries without a warning, where one is needed.
    pub fn native_access(&self) -> Option<&'static str> {
        (self.version >= 24).then_some("--enable-native-access=ALL-UNNAMED")
    }

    /// Asks `java` for its home and version, because not every JDK has a `release` file.
    fn from_launcher(java: &Path) -> Result<Jdk> {
        let output = run_tool(Command::new(java).args(["-XshowSettings:properties", "-version"]))?;
        let settings = String::from_utf8_lossy(&output.stderr);
        let property = |name: &str| {
            settings
                .lines()
                .find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "))
                .with_context(|| format!("{} does not show {name}", java.display()))
        };
        let version = property("java.specification.version")?;
        Ok(Jdk {
            home: property("java.home")?.trim_end_matches("/jre").into(),
            version: version.strip_prefix("1.").unwrap_or(version).parse()?,
        })
    }
}

fn java_launchers() -> Vec<PathBuf> {
    if let Some(homes) = env::var_os("JVMPROF_JDKS") {
        return env::split_paths(&homes).map(|home| home.join("bin/java")).collect();
    }
    let prefixes = fs::read_dir(paths::workspace().join(".jdks")).into_iter().flatten().flatten();
    let installed: Vec<PathBuf> =
        prefixes.map(|prefix| prefix.path().join("bin/java")).filter(|java| java.exists()).collect();
    if installed.is_empty() { vec!["java".into()] } else { installed }
}
