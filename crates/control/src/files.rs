//! The files that a launcher hands to an agent.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use nix::libc;

/// Takes an advisory lock that marks a file as a run's output. The lock lasts until [`disclaim`] is called or every
/// descriptor of this open file is closed. Returns false if another run holds the lock.
pub fn claim(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    nix::Error::result(result) != Err(nix::Error::EWOULDBLOCK)
}

pub fn disclaim(file: &File) {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) };
}

/// Creates a memfd to hold what an agent prints. The system call is made directly, because glibc wraps it only from
/// 2.27 on.
pub fn spool() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let result = unsafe { libc::syscall(libc::SYS_memfd_create, c"jvmprof".as_ptr(), libc::MFD_CLOEXEC) };
    let descriptor = nix::Error::result(result)?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { File::from_raw_fd(descriptor as i32) })
}
