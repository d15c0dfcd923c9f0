//! Connects to a JVM's attach listener, and starts the listener without harming the JVM.
//!
//! A JVM starts the listener when it gets SIGQUIT and finds an attach file. The same signal kills a process that has no
//! handler for it, and makes a JVM that forbids attaching print a thread dump.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jvmprof_control::peer;
use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::UnixAddr;
use nix::sys::statvfs::FsFlags;
use nix::unistd::Pid;

use crate::live::signals::Signals;
use crate::live::socket::{cannot_authenticate, connect_promptly, new_socket};
use crate::live::target::{AsUser, Directory, PerfData, Process, path_of, split_arguments};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A process that is younger than this may yet become a JVM, or may be a JVM that is not ready for the signal.
const STARTUP_TIME: Duration = Duration::from_secs(2);
const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);
const PRELOAD_FIX: &str = "restart it with -agentpath:$(jvmprof agent-path), which needs no attach";

/// The JVM's options, as far as its command line and environment show them, in the order that they apply.
fn jvm_options(process: &Process) -> Vec<String> {
    let from = |variable| {
        let value = process.variable(variable).unwrap_or_default();
        value.split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    let typed = split_arguments(&process.arguments()).0.to_vec();
    [from("JAVA_TOOL_OPTIONS"), from("JDK_JAVA_OPTIONS"), typed, from("_JAVA_OPTIONS")].concat()
}

/// The value that a boolean `-XX` flag was last given.
pub(super) fn last_flag(process: &Process, name: &str) -> Option<bool> {
    jvm_options(process).iter().rev().find_map(|option| {
        let option = if option == "-Xrs" { "-XX:+ReduceSignalUsage" } else { option };
        Some(option.strip_prefix("-XX:")?.strip_suffix(name)? == "+")
    })
}

/// Connects if the listener is running. The socket must be the JVM's own, not a link or another process's socket.
fn try_connect(process: &Process, tmp: &Directory) -> Result<Option<UnixStream>> {
    let _as_user = AsUser::of(process)?;
    let name = format!(".java_pid{}", process.own_pid);
    let (handle, metadata) = match tmp.inspect(&name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.with_context(|| format!("cannot open the /tmp of JVM {}", process.pid))?,
    };
    let refusal =
        || format!("/tmp/{name} is not the socket of JVM {}, so it is not used; remove it", process.pid);
    ensure!(metadata.file_type().is_socket() && metadata.uid() == process.uid, refusal());
    // A refused connection means that an earlier process left the socket behind, and the JVM will replace it.
    let address = UnixAddr::new(&path_of(&handle))?;
    let Ok(socket) = connect_promptly(new_socket()?, &address) else { return Ok(None) };
    if let Some(peer) = peer::credentials(&socket) {
        ensure!(peer.pid() == process.pid, refusal());
        return Ok(Some(socket));
    }
    ensure!(process.has_task(responder_id(socket, process)?), refusal());
    // The listener takes one command for each connection. The handle leads to the socket that has just answered.
    Ok(Some(connect_promptly(new_socket()?, &address)?))
}

/// Sends a command that changes and reveals nothing, and returns the id of the process or thread that answers.
fn responder_id(mut socket: UnixStream, process: &Process) -> Result<i32> {
    peer::request_sender_credentials(&socket).map_err(|_| cannot_authenticate(process))?;
    let silence = || format!("JVM {} does not answer", process.pid);
    socket.write_all(b"1\0printflag\0MaxHeapSize\0\0\0").with_context(silence)?;
    let id = peer::next_sender_id(&socket).with_context(silence)?;
    if process.has_task(id) {
        // A JVM may log an error if it cannot write the whole of its answer.
        socket.set_read_timeout(Some(ATTACH_TIMEOUT))?;
        io::copy(&mut socket, &mut io::sink()).with_context(silence)?;
    }
    Ok(id)
}

fn is_just_started(process: &Process) -> bool {
    process.age().is_some_and(|age| age < STARTUP_TIME)
}

/// Returns the reason why SIGQUIT cannot be sent yet, if there is one. Fails if it can never be sent.
fn reason_to_wait(process: &Process, tmp: &Directory, waited: Duration) -> Result<Option<String>> {
    let pid = process.pid;
    let runtime = process.runtime()?;
    let is_just_started = is_just_started(process);
    if !runtime.jvm {
        let reason = process.not_a_jvm();
        return if is_just_started { Ok(Some(reason)) } else { bail!(reason) };
    }
    ensure!(!runtime.openj9, "JVM {pid} is OpenJ9, and jvmprof supports only HotSpot");
    let counters = PerfData::of(process);
    let has_started = counters.as_ref().map(PerfData::has_started);
    let is_forbidden = match counters.filter(PerfData::has_started) {
        Some(counters) => counters.forbids_attach(),
        None => last_flag(process, "DisableAttachMechanism") == Some(true),
    };
    ensure!(!is_forbidden, "JVM {pid} runs with -XX:+DisableAttachMechanism; {PRELOAD_FIX}");
    ensure!(
        !tmp.is_mounted(FsFlags::ST_RDONLY),
        "the /tmp of JVM {pid} is read-only, so it cannot make its attach socket; mount a tmpfs there, or {PRELOAD_FIX}"
    );
    // A program that has only loaded libjvm may have a SIGQUIT handler of its own that exits.
    let is_up = has_started.unwrap_or_else(|| {
        !is_just_started && (process.name() == "java" || process.has_thread("Signal Dispatch"))
    });
    if !is_up {
        return Ok(Some(format!("the JVM in process {pid} has not finished starting; try again")));
    }
    // With -Xrs, any SIGQUIT handler is not the JVM's. The listener then starts with the JVM, and may be about to.
    if last_flag(process, "ReduceSignalUsage") == Some(true) || !process.handles_quit()? {
        let reason = format!(
            "JVM {pid} has no attach socket and does not handle SIGQUIT, as with -Xrs once /tmp has been cleaned; {PRELOAD_FIX}"
        );
        return if waited < STARTUP_TIME { Ok(Some(reason)) } else { bail!(reason) };
    }
    Ok(None)
}

/// The file that tells a JVM to start its attach listener on SIGQUIT. It is removed on drop.
struct AttachFile<'a> {
    process: &'a Process,
    tmp: &'a Directory,
    name: String,
}

impl<'a> AttachFile<'a> {
    fn create(process: &'a Process, tmp: &'a Directory) -> Result<Self> {
        let _as_user = AsUser::of(process)?;
        let name = format!(".attach_pid{}", process.own_pid);
        let is_usable =
            || tmp.inspect(&name).is_ok_and(|(_, file)| file.is_file() && file.uid() == process.uid);
        match tmp.open(&name, OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY, 0o600) {
            Err(error) if !is_usable() => bail!("cannot create /tmp/{name} for JVM {}: {error}", process.pid),
            _ => Ok(Self { process, tmp, name }),
        }
    }
}

impl Drop for AttachFile<'_> {
    fn drop(&mut self) {
        _ = AsUser::of(self.process).map(|_as_user| fs::remove_file(self.tmp.path(&self.name)));
    }
}

pub(super) fn connect(process: &Process) -> Result<UnixStream> {
    // If two launchers both sent the signal, the second would make the JVM print a thread dump.
    let _lock = process.lock_out_others(".");
    let signals = Signals::hold(&[])?;
    let start = Instant::now();
    let tmp = loop {
        process.require_not_stopped()?;
        // A process that is still setting up its container may change its root.
        let tmp = Directory::root_of(process)?.resolve("/tmp");
        let tmp = tmp.with_context(|| {
            format!("process {} has no usable /tmp, where a JVM puts its attach socket", process.pid)
        })?;
        // With -Xrs the listener starts before the JVM is able to load an agent.
        let is_starting =
            !PerfData::of(process).map_or(!is_just_started(process), |counters| counters.has_started());
        if !is_starting && let Some(socket) = try_connect(process, &tmp)? {
            return Ok(socket);
        }
        match reason_to_wait(process, &tmp, start.elapsed())? {
            None if is_starting => {}
            None => break tmp,
            Some(reason) if start.elapsed() > ATTACH_TIMEOUT => bail!(reason),
            Some(_) => signals.pause(POLL_INTERVAL * 4)?,
        }
    };

    let _attach_file = AttachFile::create(process, &tmp)?;
    // Only one signal: a second that came after the listener had started would print a thread dump.
    kill(Pid::from_raw(process.pid), Signal::SIGQUIT).map_err(|error| process.explain(error.into()))?;
    let deadline = Instant::now() + ATTACH_TIMEOUT;
    while Instant::now() < deadline {
        signals.pause(POLL_INTERVAL)?;
        process.status_field("State")?;
        if let Some(socket) = try_connect(process, &tmp)? {
            return Ok(socket);
        }
    }
    bail!(
        "JVM {} made no attach socket in {ATTACH_TIMEOUT:?}: it may be in a long pause or forbid attaching, or /tmp/.java_pid{} has been deleted; if so, {PRELOAD_FIX}",
        process.pid,
        process.own_pid
    )
}
