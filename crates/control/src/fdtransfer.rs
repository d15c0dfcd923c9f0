//! The protocol by which an agent asks a privileged launcher for perf_event counters.
//!
//! The launcher's own options fix the event. The agent chooses only the thread and the period.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::transport::{receive_with_files, send};

const REPLY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct CounterRequest {
    /// The thread's id in the JVM's pid namespace.
    pub tid: u32,
    pub period: u64,
}

/// With an `errno` of 0, the counter's descriptor comes with the reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct CounterReply {
    pub errno: i32,
}

/// The agent's end of the connection.
pub struct CounterSource {
    pub socket: UnixStream,
    /// The kernel's symbols with their addresses, which the JVM may not be allowed to read itself.
    pub kallsyms: Option<File>,
    /// The event's own period, for a run that sets none.
    pub default_period: u64,
}

impl CounterSource {
    /// The inner error is the kernel's answer to the launcher.
    pub fn open(&self, tid: u32, period: u64) -> io::Result<Result<File, i32>> {
        self.socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        send(&self.socket, &CounterRequest { tid, period }, &[])?;
        let (CounterReply { errno }, mut files) =
            receive_with_files(&self.socket)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(files.pop().ok_or(errno))
    }
}
