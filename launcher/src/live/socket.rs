//! What the connections to the agent and to the JVM's attach listener share.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::anyhow;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};

use crate::live::target::Process;

pub fn new_socket() -> io::Result<OwnedFd> {
    Ok(socket::socket(
        AddressFamily::Unix,
        SockType::Stream,
        SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK,
        None,
    )?)
}

/// Connects without waiting for a listener whose queue is full.
pub fn connect_promptly(socket: OwnedFd, address: &UnixAddr) -> io::Result<UnixStream> {
    socket::connect(socket.as_raw_fd(), address)?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(false).map(|()| stream)
}

/// The error for a kernel that offers no way to authenticate the other end of a socket.
pub fn cannot_authenticate(process: &Process) -> anyhow::Error {
    anyhow!(
        "this kernel or sandbox does not say whether a socket belongs to JVM {}; \
         start profiling with -agentpath or jvmprof run instead",
        process.pid
    )
}
