//! Runs real JVMs with the agent and reads their profiles back, for black-box tests and benchmarks.
//!
//! | Variable | Meaning | When unset |
//! |---|---|---|
//! | `JVMPROF_JDKS` | JDK homes, separated by colons | Those under `.jdks`, else the `java` on `PATH` |
//! | `JVMPROF_BUILD` | The folder that holds `libprofiler.so` | A fresh `cargo build --release` |

pub mod annotation;
pub mod collapsed;
pub mod compile;
pub mod heap;
pub mod jdk;
pub mod jvm;
pub mod launcher;
pub mod paths;
pub mod process;
pub mod recording;
pub mod shop;
pub mod stack;
pub mod tolerance;
mod tool;

pub use collapsed::Collapsed;
pub use jdk::Jdk;
pub use jvm::Jvm;
pub use process::{Finished, Running};
pub use recording::{Observation, Recording, Sample};
pub use stack::{Frame, FrameKind, Stack};

/// Reports that the current test was skipped, and why. The line shows even when the test's output is
/// captured.
pub fn skip(reason: &str) {
    use std::io::Write;

    let line = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).expect("standard error is open");
}

/// Turns each `fn behaviour(jdk: &Jdk) -> anyhow::Result<()>` named here into a test for each long-term release,
/// `behaviour::jdk8` to `behaviour::jdk25`, and `behaviour::newest` for the newest JDK that is installed. The test of a
/// JDK that is not installed says that it was skipped.
///
/// After `ends:` only JDK 8 and the newest always run, and after `newest:` only the newest. The other JDKs, and the
/// releases between the long-term ones, are left to `scripts/test.sh --thorough`.
#[macro_export]
macro_rules! on_every_jdk {
    (ends: $($behaviour:ident),+ $(,)?) => {$(
        mod $behaviour {
            $crate::on_every_jdk!(@tests $behaviour: jdk8 8);
            $crate::on_every_jdk!(@thorough $behaviour: jdk11 11, jdk17 17, jdk21 21, jdk25 25);
            $crate::on_every_jdk!(@newest $behaviour: from 9);
        }
    )+};
    (newest: $($behaviour:ident),+ $(,)?) => {$(
        mod $behaviour {
            $crate::on_every_jdk!(@thorough $behaviour: jdk8 8, jdk11 11, jdk17 17, jdk21 21, jdk25 25);
            $crate::on_every_jdk!(@newest $behaviour: from 8);
        }
    )+};
    ($($behaviour:ident),+ $(,)?) => {$(
        mod $behaviour {
            $crate::on_every_jdk!(@tests $behaviour: jdk8 8, jdk11 11, jdk17 17, jdk21 21, jdk25 25);
            $crate::on_every_jdk!(@newest $behaviour: from 26);
        }
    )+};
    // An older JDK than `$first` has a test of its own, or lacks what is tested.
    (@newest $behaviour:ident: from $first:literal) => {
        $crate::on_every_jdk!(@thorough $behaviour: jdk22 22, jdk23 23, jdk24 24, jdk26 26);

        #[test]
        fn newest() -> ::anyhow::Result<()> {
            let jdk = $crate::Jdk::newest();
            if jdk.version < $first {
                $crate::skip(concat!("no JDK from ", $first, " on is installed"));
                return Ok(());
            }
            super::$behaviour(jdk)
        }
    };
    (@thorough $behaviour:ident: $($test:ident $version:literal),+) => {
        $crate::on_every_jdk!(@tests $behaviour: $(#[ignore = "for --thorough"] $test $version),+);
    };
    (@tests $behaviour:ident: $($(#[$attribute:meta])? $test:ident $version:literal),+) => {$(
        #[test]
        $(#[$attribute])?
        fn $test() -> ::anyhow::Result<()> {
            let Some(jdk) = $crate::Jdk::find($version) else {
                $crate::skip(concat!("JDK ", $version, " is not installed"));
                return Ok(());
            };
            super::$behaviour(jdk)
        }
    )+};
}

/// As [`on_every_jdk`], for the JDKs that have virtual threads.
#[macro_export]
macro_rules! on_recent_jdks {
    (newest: $($behaviour:ident),+ $(,)?) => {$(
        mod $behaviour {
            $crate::on_every_jdk!(@thorough $behaviour: jdk21 21, jdk25 25);
            $crate::on_every_jdk!(@newest $behaviour: from 21);
        }
    )+};
    ($($behaviour:ident),+ $(,)?) => {$(
        mod $behaviour {
            $crate::on_every_jdk!(@tests $behaviour: jdk21 21, jdk25 25);
            $crate::on_every_jdk!(@newest $behaviour: from 26);
        }
    )+};
}
