//! Opens perf_event counters for a JVM that may not open them itself.
//!
//! A process of its own does this for as long as the run lasts, which may be longer than the launcher. It treats the JVM as
//! untrusted: the event is the launcher's, the thread must be the JVM's own, and the period has a minimum.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow};
use jvmprof_control::fdtransfer::{CounterReply, CounterRequest};
use jvmprof_control::{receive, send};
use jvmprof_options::{Event, Options};
use jvmprof_perf_events::ParsedEvent;
use jvmprof_sampler::Errno;
use jvmprof_sampler::threads::Tid;
use jvmprof_sampler::trigger::{PerfEventSpec, open_for_transfer};
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

use crate::cli::SERVE_COUNTERS;
use crate::live::target::Process;

/// The shortest period of CPU time, in nanoseconds. The agent's own periods vary around 50 µs or more.
const MIN_CPU_PERIOD: u64 = 20_000;

/// What the agent is sent for `fdtransfer`.
pub struct Transfer {
    /// The socket, and `/proc/kallsyms`.
    pub files: [File; 2],
    pub default_period: u64,
}

fn parse(event: &str) -> Result<ParsedEvent> {
    if event == Event::Cpu.name() {
        return Ok(ParsedEvent { event: PerfEventSpec::CPU_CLOCK, ..ParsedEvent::new(0, 0, MIN_CPU_PERIOD) });
    }
    let parsed = jvmprof_perf_events::parse(event, Path::new("/sys"))
        .with_context(|| format!("cannot sample {event}"))?;
    parsed.with_context(|| {
        format!("fdtransfer cannot sample {event}, which is a breakpoint or no event; leave out --fdtransfer")
    })
}

/// The id of the tracepoint that the options name, if they name one that the launcher can look up.
pub fn tracepoint_id(options: &Options) -> Option<u64> {
    let Some(Event::Perf(name)) = &options.events.execution else { return None };
    let spec = parse(name).ok()?.event;
    (spec.kind == PERF_TYPE_TRACEPOINT).then_some(spec.config[0])
}

fn open(tid: u32, event: &ParsedEvent, period: u64) -> Result<File, Errno> {
    // SAFETY: the descriptor is new.
    open_for_transfer(Tid(tid), event.event, period).map(|fd| unsafe { File::from_raw_fd(fd) })
}

impl Transfer {
    /// Checks that the launcher may open the event, and starts the process that serves it.
    pub fn start(process: &Process, options: &Options) -> Result<Self> {
        let name = options.events.execution.as_ref().unwrap_or(&Event::Cpu).name();
        let event = parse(name)?;
        open(process.pid as u32, &event, event.period).map_err(|Errno(errno)| {
            let error = std::io::Error::from_raw_os_error(errno);
            anyhow!(
                "the launcher cannot open a counter of {name} for JVM {} ({error}); run it as root",
                process.pid
            )
        })?;
        let (ours, theirs) = UnixStream::pair()?;
        Command::new("/proc/self/exe")
            .arg0("jvmprof")
            .args([SERVE_COUNTERS, &process.pid.to_string(), name])
            .stdin(OwnedFd::from(ours))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .current_dir("/")
            .process_group(0)
            .spawn()
            .context("cannot start the process for fdtransfer")?;
        let kallsyms = File::open("/proc/kallsyms").or_else(|_| File::open("/dev/null"))?;
        Ok(Self { files: [OwnedFd::from(theirs).into(), kallsyms], default_period: event.period })
    }
}

/// Translates thread ids from the JVM's pid namespace to the launcher's.
struct ThreadIds<'a> {
    process: &'a Process,
    /// The id in the JVM's namespace of each thread that was there at the last listing.
    inner_ids: HashMap<u32, u32>,
}

impl ThreadIds<'_> {
    fn inner_id(&self, tid: u32) -> Option<u32> {
        let status = fs::read(self.process.entry(&format!("task/{tid}/status"))).ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find(|line| line.starts_with("NSpid:"))?
            .split_whitespace()
            .last()?
            .parse()
            .ok()
    }

    fn outer_id(&mut self, inner: u32) -> Option<u32> {
        if self.process.own_pid == self.process.pid as u32 && self.process.shares_namespace("pid") {
            return Some(inner);
        }
        let tasks = fs::read_dir(self.process.entry("task")).ok()?.flatten();
        let tids = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok());
        let known = |tid| Some((tid, self.inner_ids.get(&tid).copied().or_else(|| self.inner_id(tid))?));
        self.inner_ids = tids.filter_map(known).collect();
        self.inner_ids.iter().find(|&(_, &known)| known == inner).map(|(&tid, _)| tid)
    }
}

/// Answers the agent's requests on standard input, until the agent closes its end.
pub fn serve(pid: i32, name: &str) -> Result<ExitCode> {
    let (process, event) = (Process::open(pid)?, parse(name)?);
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let owner = |entry: &str| fs::metadata(process.entry(entry)).ok().map(|entry| entry.uid());
    let (first_owner, min_period) =
        (owner("task"), if name == Event::Cpu.name() { MIN_CPU_PERIOD } else { 1 });
    let (mut requests, mut ids) =
        (BufReader::new(&socket), ThreadIds { process: &process, inner_ids: HashMap::new() });
    while let Some(CounterRequest { tid, period }) = receive(&mut requests)? {
        // The second check catches an id that has been reused meanwhile, and a JVM that has become another user's program.
        let is_ours = |tid: u32| first_owner.is_some() && owner(&format!("task/{tid}")) == first_owner;
        let gone = Errno(libc::ESRCH);
        let counter = ids.outer_id(tid).filter(|&tid| is_ours(tid)).ok_or(gone).and_then(|tid| {
            open(tid, &event, period.max(min_period))
                .and_then(|counter| is_ours(tid).then_some(counter).ok_or(gone))
        });
        let errno = counter.as_ref().map_or_else(|errno| errno.0, |_| 0);
        send(&socket, &CounterReply { errno }, &Vec::from_iter(counter.iter()))?;
    }
    Ok(ExitCode::SUCCESS)
}
