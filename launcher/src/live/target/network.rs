//! Creates a socket in another network namespace.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sched::{CloneFlags, setns};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use super::Process;

/// Runs `make` in the target's network namespace. A child process does that, because the owner of a rootless container
/// must first enter its user namespace, which cannot be left again.
pub fn in_network_of(process: &Process, make: fn() -> io::Result<OwnedFd>) -> io::Result<OwnedFd> {
    let (network, users) = (File::open(process.entry("ns/net"))?, File::open(process.entry("ns/user"))?);
    let (ours, theirs) = UnixStream::pair()?;
    let in_child = || -> io::Result<usize> {
        let enter = || setns(&network, CloneFlags::CLONE_NEWNET);
        enter().or_else(|_| setns(&users, CloneFlags::CLONE_NEWUSER).and_then(|()| enter()))?;
        let made = make()?;
        let rights = [made.as_raw_fd()];
        Ok(sendmsg::<()>(
            theirs.as_raw_fd(),
            &[IoSlice::new(&[0])],
            &[ControlMessage::ScmRights(&rights)],
            MsgFlags::empty(),
            None,
        )?)
    };
    // SAFETY: the launcher has one thread when it connects, and the child leaves without running destructors.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        let status = in_child().map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |_| 0);
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(status) }
    };
    if let Ok(WaitStatus::Exited(_, errno @ 1..)) = waitpid(child, None) {
        return Err(io::Error::from_raw_os_error(errno));
    }
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(
        ours.as_raw_fd(),
        &mut buffers,
        Some(&mut space),
        MsgFlags::MSG_CMSG_CLOEXEC | MsgFlags::MSG_DONTWAIT,
    )?;
    match message.cmsgs()?.next() {
        Some(ControlMessageOwned::ScmRights(descriptors)) => {
            // SAFETY: the kernel has just made this descriptor for us.
            Ok(unsafe { OwnedFd::from_raw_fd(descriptors[0]) })
        }
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
