//! The files that a launcher hands to an agent.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use nix::libc;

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
