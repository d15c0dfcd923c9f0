//! Sends and receives messages: one line of JSON each, with descriptors attached.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A longer message is refused.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// The most descriptors that one request may carry.
pub const MAX_FILES: usize = 32;

/// Sends one message. The two sides alternate, except for the second reply to a request that is [`crate::Request::ends_on_disconnect`].
pub fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[&File]) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let descriptors: Vec<RawFd> = files.iter().map(|file| file.as_raw_fd()).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    let rights = if files.is_empty() { &[][..] } else { &rights };
    let sent = retry_on_eintr(|| {
        sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&line)], rights, MsgFlags::MSG_NOSIGNAL, None)
    })?;
    socket.write_all(&line[sent..])
}

pub(crate) fn retry_on_eintr<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            outcome => return Ok(outcome?),
        }
    }
}

/// Receives one message, or `None` if the peer has disconnected.
pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    match from.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line) {
        // The peer disconnected before it had read all that was sent to it.
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(None),
        outcome => outcome?,
    };
    Ok(if line.is_empty() { None } else { Some(serde_json::from_slice(&line)?) })
}

/// Receives a message and the descriptors that come with it.
pub fn receive_with_files<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<Option<(T, Vec<File>)>> {
    let (mut first, mut files) = ([0u8], Vec::new());
    let mut space = nix::cmsg_space!([RawFd; MAX_FILES + 3]);
    let len = retry_on_eintr(|| {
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
