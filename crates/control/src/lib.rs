//! How the launcher talks to the agent: JSON lines and descriptors over an abstract Unix socket.
//!
//! A JVM keeps the agent that it first loaded, so launchers meet older agents. Fields may be added, with
//! defaults; none may change its meaning.

pub mod counters;
pub mod peer;

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use jvmprof_options::LogLevel;
use nix::libc;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A longer message is refused.
const LONGEST_MESSAGE: u64 = 1 << 20;
/// The most descriptors that one request may carry.
pub const MAX_FILES: usize = 32;

/// `jvmprof run` puts a JSON list of options in this variable, and passes [`FROM_ENVIRONMENT`] as the agent
/// string. That way they may hold commas, blanks and quotes.
pub const OPTIONS_VARIABLE: &str = "JVMPROF_RUN_OPTIONS";
pub const FROM_ENVIRONMENT: &str = "@JVMPROF_RUN_OPTIONS";

/// What `status` says of a JVM in which no run is on.
pub const NOT_ACTIVE: &str = "Profiler is not active\n";
pub const NOT_RUNNING: &str = "the profiler is not running";
pub const ALREADY_RUNNING: &str = "the profiler is already running; end that run with stop";

/// Marks a file as that of a run, until every descriptor of this opening of it is closed or [`disclaim`] is
/// called. Returns false if another run has it.
pub fn claim(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    nix::Error::result(result) != Err(nix::Error::EWOULDBLOCK)
}

pub fn disclaim(file: &File) {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) };
}

/// A file in memory, for what an agent prints. The C library has this call only from 2.27 on.
pub fn spool() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let result = unsafe { libc::syscall(libc::SYS_memfd_create, c"jvmprof".as_ptr(), libc::MFD_CLOEXEC) };
    let descriptor = nix::Error::result(result)?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { File::from_raw_fd(descriptor as i32) })
}

/// How an agent's socket name starts. A random part follows, so that nobody can take the name first.
pub fn socket_prefix(pid_namespace: u64, own_pid: u32) -> String {
    format!("jvmprof.{pid_namespace}.{own_pid}.")
}

/// The agent's first words.
#[derive(Debug, Serialize, Deserialize)]
pub enum Greeting {
    Welcome {
        version: String,
        runs: usize,
        running: bool,
    },
    Refused(String),
    /// Asks the launcher for its credentials; one of the other greetings follows. The agent sends this only where
    /// `SO_PEERCRED` is of no use, and there the launchers that do not know it hang up before they read anything.
    SendCredentials,
}

/// Its first descriptor stands for the caller's standard output. The others are the files that the options
/// name, in their order: the agent opens no path on a launcher's word. Only a run that makes new files as it goes
/// comes without them, and the JVM opens those with its own rights.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub options: Vec<String>,
    /// What messages call each of those files.
    pub file_names: Vec<String>,
    /// Whether the run that this starts ends when the launcher hangs up. Its end gets a second reply.
    pub tethered: bool,
    /// Whether its one file is for a live view, of the run that is on or else of one that leaves no trace.
    #[serde(default)]
    pub watches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Info,
    Warning,
    /// The request failed, wholly or in part.
    Error,
}

impl Severity {
    pub fn level(self) -> LogLevel {
        match self {
            Self::Info => LogLevel::Info,
            Self::Warning => LogLevel::Warn,
            Self::Error => LogLevel::Error,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub severity: Severity,
    pub text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub messages: Vec<Message>,
}

/// Sends one message. The two sides take turns, but for the second reply to a tethered request.
pub fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[&File]) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let descriptors: Vec<RawFd> = files.iter().map(|file| file.as_raw_fd()).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    let rights = if files.is_empty() { &[][..] } else { &rights };
    let sent = retrying(|| {
        sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&line)], rights, MsgFlags::MSG_NOSIGNAL, None)
    })?;
    socket.write_all(&line[sent..])
}

fn retrying<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            outcome => return Ok(outcome?),
        }
    }
}

/// Receives one message, or `None` if the other side has hung up.
pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    match from.take(LONGEST_MESSAGE).read_until(b'\n', &mut line) {
        // It had not read all that we sent.
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(None),
        outcome => outcome?,
    };
    Ok(if line.is_empty() { None } else { Some(serde_json::from_slice(&line)?) })
}

/// Receives a request and the descriptors that come with it.
pub fn receive_request(socket: &UnixStream) -> io::Result<Option<(Request, Vec<File>)>> {
    let (mut first, mut files) = ([0u8], Vec::new());
    let mut space = nix::cmsg_space!([RawFd; MAX_FILES + 1]);
    let len = retrying(|| {
        let mut buffers = [IoSliceMut::new(&mut first)];
        let received =
            recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
        for message in received.cmsgs().map_err(|_| nix::Error::EMFILE)? {
            if let ControlMessageOwned::ScmRights(descriptors) = message {
                // SAFETY: the kernel has just made these descriptors for us.
                files.extend(descriptors.into_iter().map(|fd| unsafe { File::from_raw_fd(fd) }));
            }
        }
        Ok(received.bytes)
    })?;
    Ok(receive(&mut BufReader::new(first[..len].chain(socket)))?.map(|request| (request, files)))
}
