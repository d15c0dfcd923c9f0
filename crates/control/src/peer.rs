//! Authenticates the process at the other end of a Unix socket.
//!
//! `SO_PEERCRED` normally says who that is. Older releases of gVisor answer it with the caller's own ids
//! (`getSockOptSocket` in `pkg/sentry/socket/netstack`), so an answer that names the caller proves nothing.
//! Those releases do check `SCM_CREDENTIALS` as Linux does, so the sender of a message is the fallback.

use std::fs;
use std::io::{self, BufRead, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::libc;
use nix::sys::socket::sockopt::{PassCred, PeerCredentials};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, UnixCredentials, getsockopt, recvmsg, sendmsg, setsockopt,
};
use nix::unistd::{getegid, geteuid, getpid};

use crate::protocol::Greeting;
use crate::transport::{receive, retry_on_eintr, send};

/// How long either side waits for the message that carries the other's credentials.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(5);

/// The byte that carries a launcher's credentials. A stranger can have a set-user-id program write text to the
/// socket, but not text that starts with a NUL.
const CREDENTIALS_BYTE: u8 = 0;

const DEFAULT_OVERFLOW_UID: u32 = 65534;

/// The peer's credentials by `SO_PEERCRED`, or `None` if the kernel's answer says nothing about the peer.
pub fn credentials(socket: &UnixStream) -> Option<UnixCredentials> {
    getsockopt(socket, PeerCredentials).ok().filter(|peer| peer.pid() != getpid().as_raw())
}

/// Makes the kernel attach the sender's credentials to each message that is sent to `socket` from now on.
pub fn request_sender_credentials(socket: &impl AsFd) -> io::Result<()> {
    Ok(setsockopt(socket, PassCred, &true)?)
}

/// The id of the process that sent the next unread message; gVisor gives that of the sending thread. The
/// message stays unread. [`request_sender_credentials`] must have been called before it was sent.
pub fn next_sender_id(socket: &UnixStream) -> Option<i32> {
    receive_credentials(socket, MsgFlags::MSG_PEEK).map(|(_, sender)| sender.pid())
}

/// Receives one byte with its sender's credentials, and turns the passing of credentials off again.
fn receive_credentials(socket: &UnixStream, flags: MsgFlags) -> Option<(u8, UnixCredentials)> {
    socket.set_read_timeout(Some(CREDENTIALS_TIMEOUT)).ok()?;
    // The space holds credentials only, so the kernel installs no descriptor that comes with the byte.
    let (mut byte, mut space) = ([0], nix::cmsg_space!(UnixCredentials));
    let sender = retry_on_eintr(|| {
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let received = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
        Ok(match received.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmCredentials(sender)) if received.bytes == 1 => Some(sender),
            _ => None,
        })
    });
    setsockopt(socket, PassCred, &false).ok()?;
    socket.set_read_timeout(None).ok()?;
    // A message that was sent without credentials arrives with pid 0 and the overflow user.
    let sender = sender.ok()?.filter(|sender| sender.pid() != 0 || sender.uid() != overflow_uid())?;
    Some((byte[0], sender))
}

fn overflow_uid() -> u32 {
    let configured = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
    configured.and_then(|text| text.trim().parse().ok()).unwrap_or(DEFAULT_OVERFLOW_UID)
}

/// Checks, for the agent, that the peer is the JVM's own user or root. The error is the greeting that refuses it.
///
/// Where `SO_PEERCRED` is of no use, this waits up to five seconds for the peer to send its credentials.
pub fn authorize(socket: &UnixStream) -> Result<(), Greeting> {
    let reason = match credentials(socket).or_else(|| challenge(socket)) {
        Some(peer) if may_control(peer.uid()) => return Ok(()),
        Some(_) => "only the JVM's own user and root can control its profiler",
        None => {
            "this kernel or sandbox does not say which user is connecting; \
             start profiling with -agentpath or jvmprof run instead"
        }
    };
    Err(Greeting::Refused(reason.into()))
}

fn challenge(socket: &UnixStream) -> Option<UnixCredentials> {
    request_sender_credentials(socket).ok()?;
    send(socket, &Greeting::SendCredentials, &[]).ok()?;
    let (byte, sender) = receive_credentials(socket, MsgFlags::empty())?;
    (byte == CREDENTIALS_BYTE).then_some(sender)
}

fn may_control(uid: u32) -> bool {
    // In a user namespace, every user from outside it appears under the overflow id, which proves nothing.
    let is_unmapped = || {
        let maps_everyone =
            fs::read_to_string("/proc/self/uid_map").map_or(true, |map| map.contains("4294967295"));
        !maps_everyone && uid == overflow_uid()
    };
    (uid == 0 || uid == geteuid().as_raw()) && !is_unmapped()
}

/// Receives the agent's greeting from `reader`, which reads `socket`, and sends our credentials if asked to.
pub fn receive_greeting(reader: &mut impl BufRead, socket: &UnixStream) -> io::Result<Option<Greeting>> {
    match receive(reader)? {
        Some(Greeting::SendCredentials) => {}
        greeting => return Ok(greeting),
    }
    // Linux would attach the real user by default, and `SO_PEERCRED` reports the effective one.
    let ours = libc::ucred { pid: getpid().as_raw(), uid: geteuid().as_raw(), gid: getegid().as_raw() };
    let ours = UnixCredentials::from(ours);
    let (bytes, attached) = ([IoSlice::new(&[CREDENTIALS_BYTE])], [ControlMessage::ScmCredentials(&ours)]);
    // If sending fails, the agent refuses us, and its greeting says what to do.
    _ = retry_on_eintr(|| sendmsg::<()>(socket.as_raw_fd(), &bytes, &attached, MsgFlags::MSG_NOSIGNAL, None));
    receive(reader)
}
