//! Receives termination signals synchronously, so that the launcher can clean up before it exits.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::{Result, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};

const TERMINATION_SIGNALS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// While this value lives, the signals are blocked and queued.
pub struct Signals {
    queue: SignalFd,
    /// The signal mask from before, which is restored on drop.
    pub earlier: SigSet,
}

impl Signals {
    pub fn hold(also: &[Signal]) -> Result<Self> {
        let mut set: SigSet = TERMINATION_SIGNALS.iter().chain(also).copied().collect();
        // A blocked signal is queued even if it is ignored, which would defeat `nohup`.
        if is_ignored(Signal::SIGHUP) {
            set.remove(Signal::SIGHUP);
        }
        let earlier = set.thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
        Ok(Self {
            queue: SignalFd::with_flags(&set, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?,
            earlier,
        })
    }

    /// Waits until a signal comes, `other` is readable or `timeout` is over.
    pub fn wait(&self, other: Option<BorrowedFd>, timeout: Duration) -> Result<WakeReason> {
        let watched = [Some(self.queue.as_fd()), other].into_iter().flatten();
        let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut watched, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::NONE)) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let is_readable = watched.get(1).and_then(PollFd::any).unwrap_or(false);
        let otherwise = if is_readable { WakeReason::Readable } else { WakeReason::Timeout };
        Ok(self.queue.read_signal()?.map_or(otherwise, WakeReason::Signal))
    }

    /// Sleeps, and fails if a termination signal arrives.
    pub fn pause(&self, time: Duration) -> Result<()> {
        if matches!(self.wait(None, time)?, WakeReason::Signal(_)) {
            bail!("interrupted");
        }
        Ok(())
    }
}

pub enum WakeReason {
    Signal(siginfo),
    Readable,
    Timeout,
}

impl Drop for Signals {
    fn drop(&mut self) {
        _ = self.earlier.thread_set_mask();
    }
}
