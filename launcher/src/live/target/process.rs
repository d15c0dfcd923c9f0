//! A process, as `/proc` describes it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::unistd::{SysconfVar, geteuid, sysconf};

pub struct Process {
    pub pid: i32,
    /// The pid in the process's own pid namespace.
    pub own_pid: u32,
    pub uid: u32,
    pub gid: u32,
    /// The open directory `/proc/<pid>`, which still refers to this process if its pid is reused.
    proc: File,
}

/// The runtimes that a process has loaded, as its mapped libraries show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Runtime {
    pub jvm: bool,
    pub openj9: bool,
    pub musl: bool,
}

fn field<'a>(status: &'a str, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace()
}

impl Process {
    pub fn open(pid: i32) -> Result<Self> {
        let proc = File::open(format!("/proc/{pid}"))
            .map_err(|_| anyhow!("there is no process {pid}; jvmprof ps lists the JVMs"))?;
        let process = Self { pid, own_pid: 0, uid: 0, gid: 0, proc };
        let status = process.status()?;
        let number = |name, index| field(&status, name).nth(index).and_then(|text| text.parse::<u32>().ok());
        if let Some(group) = number("Tgid", 0).filter(|&group| group != pid as u32) {
            bail!("{pid} is a thread of process {group}; use pid {group} instead");
        }
        let own_pid =
            field(&status, "NSpid").next_back().and_then(|text| text.parse().ok()).unwrap_or(pid as u32);
        let (uid, gid) = number("Uid", 1).zip(number("Gid", 1)).context("cannot tell the process's user")?;
        Ok(Self { own_pid, uid, gid, ..process })
    }

    /// The path of an entry in the process's `/proc` directory.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.proc.as_raw_fd()).into()
    }

    /// Turns an error in reading `/proc` into a message that tells the user what to do.
    pub fn explain(&self, error: io::Error) -> anyhow::Error {
        match error.kind() {
            io::ErrorKind::PermissionDenied if self.uid != geteuid().as_raw() && !geteuid().is_root() => {
                anyhow!(
                    "process {} belongs to {}; run jvmprof as that user or as root",
                    self.pid,
                    self.user()
                )
            }
            io::ErrorKind::PermissionDenied => {
                anyhow!(
                    "cannot inspect process {}: {error}; run jvmprof as root, with CAP_SYS_PTRACE",
                    self.pid
                )
            }
            _ => anyhow!("process {} has ended", self.pid),
        }
    }

    pub(super) fn text(&self, name: &str) -> io::Result<String> {
        let mut bytes = Vec::new();
        File::open(self.entry(name))?.take(4 << 20).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    fn status(&self) -> Result<String> {
        let status = self.text("status").map_err(|error| self.explain(error))?;
        let is_gone =
            field(&status, "State").next() == Some("Z") && field(&status, "Threads").next() == Some("1");
        if is_gone { Err(self.explain(io::ErrorKind::NotFound.into())) } else { Ok(status) }
    }

    pub fn status_field(&self, name: &str) -> Result<String> {
        Ok(field(&self.status()?, name).next().unwrap_or_default().into())
    }

    /// A field of `/proc/<pid>/status` that is a bit mask of signals or capabilities.
    pub fn status_mask(&self, name: &str) -> Result<u64> {
        u64::from_str_radix(&self.status_field(name)?, 16).with_context(|| format!("cannot read {name}"))
    }

    /// Whether the process handles SIGQUIT, which kills a process that does not.
    pub fn handles_quit(&self) -> Result<bool> {
        Ok(self.status_mask("SigCgt")? >> (libc::SIGQUIT - 1) & 1 != 0)
    }

    /// The process's limit on locked memory, in bytes.
    pub fn locked_memory_limit(&self) -> Option<u64> {
        let limits = self.text("limits").ok()?;
        let line = limits.lines().find_map(|line| line.strip_prefix("Max locked memory"))?;
        Some(line.split_whitespace().next()?.parse().unwrap_or(libc::RLIM_INFINITY))
    }

    pub fn user(&self) -> String {
        let user = nix::unistd::User::from_uid(self.uid.into()).ok().flatten();
        user.map_or_else(|| format!("uid {}", self.uid), |user| user.name)
    }

    pub fn name(&self) -> String {
        self.text("comm").unwrap_or_default().trim_end().into()
    }

    pub fn has_thread(&self, name: &str) -> bool {
        let mut threads = fs::read_dir(self.entry("task")).into_iter().flatten().flatten();
        threads.any(|thread| {
            fs::read(thread.path().join("comm")).is_ok_and(|comm| comm.trim_ascii_end() == name.as_bytes())
        })
    }

    /// Whether `id` is the id of this process or of one of its threads.
    pub fn has_task(&self, id: i32) -> bool {
        self.entry(&format!("task/{id}")).exists()
    }

    pub fn age(&self) -> Option<Duration> {
        // The start time is field 22; the name in field 2 may hold anything.
        let stat = self.text("stat").ok()?;
        let ticks: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
        let start = Duration::from_secs_f64(ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok()?? as f64);
        Some(Duration::from(nix::time::ClockId::CLOCK_BOOTTIME.now().ok()?).saturating_sub(start))
    }

    pub fn runtime(&self) -> Result<Runtime> {
        let mut runtime = Runtime::default();
        for line in
            BufReader::new(File::open(self.entry("maps")).map_err(|error| self.explain(error))?).split(b'\n')
        {
            let line = line.map_err(|error| self.explain(error))?;
            let file = line.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            runtime.jvm |= file.starts_with(b"libjvm.so");
            runtime.openj9 |= file.starts_with(b"libj9vm");
            runtime.musl |= file.starts_with(b"ld-musl");
        }
        Ok(runtime)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.text("cmdline").unwrap_or_default().split_terminator('\0').map(String::from).collect()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let environment = self.text("environ").ok()?;
        environment
            .split('\0')
            .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
            .map(String::from)
    }

    /// The inode number of one of the process's namespaces.
    pub fn namespace(&self, kind: &str) -> io::Result<u64> {
        Ok(fs::metadata(self.entry(&format!("ns/{kind}")))?.ino())
    }

    pub fn shares_namespace(&self, kind: &str) -> bool {
        self.namespace(kind).ok() == fs::metadata(format!("/proc/self/ns/{kind}")).ok().map(|ours| ours.ino())
    }

    pub fn require_not_stopped(&self) -> Result<()> {
        let (pid, is_stopped) = (self.pid, self.status_field("State")? == "T");
        ensure!(!is_stopped, "process {pid} is stopped; continue it with kill -CONT {pid}");
        Ok(())
    }

    pub fn not_a_jvm(&self) -> String {
        format!("process {} ({}) is not a JVM; jvmprof ps lists the JVMs", self.pid, self.name())
    }

    /// Keeps other launchers waiting until the result is dropped, by locking an entry of the process's `/proc`
    /// directory. Any user can take such a lock, so the launcher continues without it after 15 seconds.
    pub fn lock_out_others(&self, entry: &str) -> Option<nix::fcntl::Flock<File>> {
        (0..1500).find_map(|_| {
            let lock = nix::fcntl::Flock::lock(
                File::open(self.entry(entry)).ok()?,
                nix::fcntl::FlockArg::LockExclusiveNonblock,
            );
            lock.inspect_err(|_| std::thread::sleep(Duration::from_millis(10))).ok()
        })
    }
}
