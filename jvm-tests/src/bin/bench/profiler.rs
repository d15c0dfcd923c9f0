//! The profilers that are compared, and one measured run of a JVM under one of them.

use std::io::{self, Read};
use std::time::{Duration, Instant};
use std::{fmt, fs, mem};

use anyhow::{Context, Result, ensure};
use jvm_tests::{Finished, Jvm};

use crate::{Bench, build_folder};

/// The file that every profiler writes.
pub const RECORDING: &str = "out.jfr";

pub const DEFAULT_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "async-profiler is the name of a product")]
pub enum Profiler {
    None,
    Jvmprof,
    AsyncProfiler,
    Jfr,
    /// The other build of jvmprof that `--baseline` names.
    Baseline,
    JvmprofWithCode,
}

impl fmt::Display for Profiler {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::None => "no profiler",
            Self::Jvmprof => "jvmprof",
            Self::AsyncProfiler => "async-profiler",
            Self::Jfr => "JDK's JFR",
            Self::Baseline => "baseline build",
            Self::JvmprofWithCode => "jvmprof with code",
        })
    }
}

pub struct Run {
    pub jvm: Finished,
    pub elapsed: Duration,
    pub cpu_time: Duration,
    pub peak_resident_kib: u64,
}

impl Profiler {
    /// The profilers that this benchmark compares, in the order of their declaration.
    pub fn active(bench: &Bench) -> impl Iterator<Item = Self> + use<> {
        let baseline = bench.baseline.is_some().then_some(Self::Baseline);
        [Self::Jvmprof, Self::AsyncProfiler, Self::Jfr].into_iter().chain(baseline)
    }

    /// No profiler, and then the [active](Self::active) ones.
    pub fn all(bench: &Bench) -> Vec<Self> {
        [Self::None].into_iter().chain(Self::active(bench)).collect()
    }

    /// Adds the flags that make this profiler record.
    pub fn add_to(self, bench: &Bench, interval: Duration, jvm: Jvm) -> Result<Jvm> {
        let millis = interval.as_millis();
        let options = format!("start,event=cpu,interval={millis}ms,file={RECORDING}");
        Ok(match self {
            Self::None => jvm,
            Self::Jvmprof => match &bench.settings.options {
                Some(more) => jvm.agent(&format!("{options},{more}")),
                None => jvm.agent(&options),
            },
            Self::JvmprofWithCode => jvm.agent(&format!("{options},code")),
            Self::AsyncProfiler => {
                jvm.flag(format!("-agentpath:{}={options}", bench.async_profiler.display()))
            }
            Self::Baseline => {
                let library = bench.baseline.as_ref().context("--baseline is not given")?;
                let more = bench.settings.options.as_deref().unwrap_or_default();
                jvm.flag(format!("-agentpath:{}={options},{more}", library.display()))
            }
            Self::Jfr => {
                let settings = build_folder()?.join(format!("samples-{millis}ms.jfc"));
                fs::write(&settings, execution_samples_only(millis))?;
                let settings = settings.display();
                jvm.flag(format!("-XX:StartFlightRecording=settings={settings},filename={RECORDING}"))
                    .flag("-XX:FlightRecorderOptions=stackdepth=2048")
            }
        })
    }

    pub fn run(self, bench: &Bench, interval: Duration, jvm: Jvm) -> Result<Run> {
        let jvm = self.add_to(bench, interval, jvm)?;
        let start = Instant::now();
        let running = jvm.spawn()?;
        let (cpu_time, peak_resident_kib) = usage_at_exit(running.pid())?;
        let elapsed = start.elapsed();
        let jvm = running.wait()?.successful()?;
        // If an agent cannot start, the JVM runs unprofiled, and the profiler would seem to cost nothing.
        ensure!(self == Self::None || has_recording(&jvm), "{self} wrote no recording\n{jvm}");
        Ok(Run { jvm, elapsed, cpu_time, peak_resident_kib })
    }
}

fn execution_samples_only(millis: u128) -> String {
    format!(
        r#"<configuration version="2.0"><event name="jdk.ExecutionSample">
             <setting name="enabled">true</setting><setting name="period">{millis} ms</setting>
           </event></configuration>"#
    )
}

pub fn has_recording(jvm: &Finished) -> bool {
    let mut magic = [0; 4];
    fs::File::open(jvm.path(RECORDING)).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"FLR\0"
}

/// Waits for a child to exit, and returns its CPU time and peak RSS in KiB. The child is left for the harness
/// to reap.
pub fn usage_at_exit(pid: u32) -> io::Result<(Duration, u64)> {
    let duration =
        |time: libc::timeval| Duration::from_micros((time.tv_sec * 1_000_000 + time.tv_usec) as u64);
    // SAFETY: both structures are plain integers, valid as zeros, and outlive the call that fills them.
    unsafe {
        let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = (mem::zeroed(), mem::zeroed());
        let flags = libc::WEXITED | libc::WNOWAIT;
        match libc::syscall(libc::SYS_waitid, libc::P_PID, pid, &raw mut info, flags, &raw mut usage) {
            0 => Ok((duration(usage.ru_utime) + duration(usage.ru_stime), usage.ru_maxrss as u64)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
