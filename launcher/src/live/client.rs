//! A connection to the agent in a JVM.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jvmprof_control::{self as control, Greeting, Message, Reply, Request, Severity, peer};
use nix::sys::socket::UnixAddr;

use crate::live::attach::{self, DynamicLoading};
use crate::live::log::Log;
use crate::live::socket::{cannot_authenticate, connect_promptly, new_socket};
use crate::live::target::{AsUser, Process};

/// How long the launcher waits for a reply. This is longer than the agent waits for a stalled disk.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    reader: BufReader<UnixStream>,
    pid: i32,
    /// How many runs the agent has started.
    pub runs: usize,
    pub running: bool,
}

/// Creates a socket in the JVM's network namespace, because abstract socket names are looked up in the namespace in
/// which a socket was created.
fn new_socket_for(process: &Process) -> Result<OwnedFd> {
    if process.shares_namespace("net") {
        return Ok(new_socket()?);
    }
    crate::live::target::in_network_of(process, new_socket)
        .with_context(|| format!("cannot enter the network namespace of JVM {}", process.pid))
}

/// Connects to `address`, and returns the connection if the JVM itself is at its other end.
fn connect_to_agent(socket: OwnedFd, address: &UnixAddr, process: &Process) -> Result<Option<UnixStream>> {
    // The agent speaks first, so its credentials must be requested before the connection is made.
    let passes_credentials = peer::request_sender_credentials(&socket).is_ok();
    let Ok(stream) = connect_promptly(socket, address) else { return Ok(None) };
    let is_jvm = match peer::credentials(&stream) {
        Some(peer) => peer.pid() == process.pid,
        None if passes_credentials => peer::next_sender_id(&stream).is_some_and(|id| process.has_task(id)),
        None => return Err(cannot_authenticate(process)),
    };
    Ok(is_jvm.then_some(stream))
}

impl Client {
    /// Connects to the agent, if the JVM has one.
    pub fn find(process: &Process) -> Result<Option<Self>> {
        // The kernel's list can skip a socket if others are closed while it is read.
        (0..3).find_map(|_| Self::find_once(process).transpose()).transpose()
    }

    fn find_once(process: &Process) -> Result<Option<Self>> {
        let namespace = process.namespace("pid").map_err(|error| process.explain(error))?;
        let prefix = control::socket_prefix(namespace, process.own_pid);
        let sockets =
            BufReader::new(File::open(process.entry("net/unix")).map_err(|error| process.explain(error))?);
        for line in sockets.split(b'\n') {
            let line = line?;
            let name = line.rsplit(|&byte| byte == b' ').next().and_then(|path| path.strip_prefix(b"@"));
            let Some(name) = name.filter(|name| name.starts_with(prefix.as_bytes())) else { continue };
            let socket = new_socket_for(process)?;
            let _as_user = AsUser::of(process)?;
            // Any process can bind such a name, so the socket counts only if the JVM itself listens on it.
            if let Some(stream) = connect_to_agent(socket, &UnixAddr::new_abstract(name)?, process)? {
                return Self::greet(stream, process).map(Some);
            }
        }
        Ok(None)
    }

    /// Connects to the agent, and loads it first if need be.
    pub fn find_or_load(process: &Process, library: Option<&str>, log: Log) -> Result<Self> {
        let _lock = process.lock_out_others("task");
        if let Some(client) = Self::find(process)? {
            return Ok(client);
        }
        let loading = attach::dynamic_loading(process);
        // A JVM that was only just starting may have loaded an agent of its own by now.
        if let Some(client) = Self::find(process)? {
            return Ok(client);
        }
        let loading = loading?;
        attach::check_loading(process, loading)?;
        attach::load_agent(process, library)?;
        if loading == DynamicLoading::Warns {
            let text = "this JVM prints a warning that an agent was loaded dynamically; that is harmless, and starting it with -XX:+EnableDynamicAgentLoading hides it";
            log.write(Severity::Info, text);
        }
        Self::find(process)?.with_context(|| {
            format!(
                "JVM {} loaded the library, but no agent answers; the JVM's standard error may say why",
                process.pid
            )
        })
    }

    fn greet(stream: UnixStream, process: &Process) -> Result<Self> {
        let pid = process.pid;
        process.require_not_stopped()?;
        stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
        stream.set_write_timeout(Some(REPLY_TIMEOUT))?;
        let mut reader = BufReader::new(stream.try_clone()?);
        match peer::receive_greeting(&mut reader, &stream)
            .with_context(|| format!("the agent in JVM {pid} does not answer"))?
        {
            Some(Greeting::Welcome { runs, running, .. }) => Ok(Self { reader, pid, runs, running }),
            Some(Greeting::Refused(reason)) => bail!("JVM {pid} refuses the connection: {reason}"),
            Some(Greeting::SendCredentials) | None => {
                bail!("the agent in JVM {pid} closed the connection; try again")
            }
        }
    }

    pub fn request(&mut self, request: &Request, files: &[&File]) -> Result<Vec<Message>> {
        control::send(self.reader.get_ref(), request, files)
            .with_context(|| format!("cannot reach JVM {}", self.pid))?;
        self.reply()?.with_context(|| format!("JVM {} ended before it answered", self.pid))
    }

    /// Receives the next reply, or `None` if the JVM has exited.
    pub fn reply(&mut self) -> Result<Option<Vec<Message>>> {
        let reply: Option<Reply> = control::receive(&mut self.reader)
            .with_context(|| format!("the agent in JVM {} does not answer", self.pid))?;
        Ok(reply.map(|reply| reply.messages))
    }

    /// The descriptor to poll for the next reply, or `None` if that reply is already buffered.
    pub fn pending(&self) -> Option<BorrowedFd<'_>> {
        self.reader.buffer().is_empty().then(|| self.reader.get_ref().as_fd())
    }

    /// Closes the sending side, which ends a run that was started to last as long as this connection.
    pub fn disconnect(&self) {
        // This fails only if the JVM has exited, which the next read shows.
        _ = self.reader.get_ref().shutdown(Shutdown::Write);
    }
}
