//! The agent's log: one line for each message, on standard error or in the file that `log=` names.
//!
//! Either may be a pipe that nobody reads. So callers only queue their lines, and a thread of ours writes them.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_queue::ArrayQueue;
use jvmprof_control::Message;
use jvmprof_model::printable;
use jvmprof_options::LogLevel;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::spawn::spawn_writer;
use crate::sync::{lock, wait_until};

/// While the log has stalled, later lines than these are dropped.
const MAX_QUEUED_LINES: usize = 256;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// A log file, or `None` for standard error.
type Destination = Option<Arc<File>>;

pub struct Log {
    settings: Mutex<(LogLevel, Destination)>,
    lines: ArrayQueue<(String, Destination)>,
    is_being_written: AtomicBool,
}

impl Log {
    pub fn new() -> Arc<Self> {
        let (settings, lines) = (Mutex::new((LogLevel::Info, None)), ArrayQueue::new(MAX_QUEUED_LINES));
        Arc::new(Self { settings, lines, is_being_written: AtomicBool::new(false) })
    }

    pub fn set_level(&self, level: LogLevel) {
        lock(&self.settings).0 = level;
    }

    pub fn set_file(&self, file: Arc<File>) {
        let earlier = lock(&self.settings).1.replace(file);
        drop(earlier);
    }

    pub fn write(self: &Arc<Self>, message: &Message) {
        let (level, destination) = lock(&self.settings).clone();
        if message.severity.level() < level {
            return;
        }
        _ = self.lines.push((format!("[jvmprof] {}\n", printable(&message.text)), destination));
        if !self.is_being_written.swap(true, Ordering::SeqCst) {
            let log = self.clone();
            // In a process that can start no more threads, the message may be the one that says so.
            spawn_writer("jvmprof-log", move || log.write_lines(true))
                .unwrap_or_else(|_| self.write_lines(false));
        }
    }

    /// Unless it `may_block`, it drops the lines that the destination is not ready for.
    fn write_lines(&self, may_block: bool) {
        // SAFETY: the descriptor is only borrowed. Unlike `io::stderr`, this holds no lock while it waits.
        let stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
        loop {
            while let Some((line, destination)) = self.lines.pop() {
                let mut file = destination.as_deref().unwrap_or(&stderr);
                let mut ready = [PollFd::new(std::os::fd::AsFd::as_fd(file), PollFlags::POLLOUT)];
                if may_block
                    || poll(&mut ready, PollTimeout::ZERO).is_ok()
                        && ready[0].revents() == Some(PollFlags::POLLOUT)
                {
                    // There is nowhere left to report a failure.
                    _ = file.write_all(line.as_bytes());
                }
            }
            self.is_being_written.store(false, Ordering::SeqCst);
            fence(Ordering::SeqCst);
            if self.lines.is_empty() || self.is_being_written.swap(true, Ordering::SeqCst) {
                return;
            }
        }
    }

    /// Waits a moment for the queued lines, so that they come before the application's next output or its exit.
    pub fn flush(&self) {
        let is_done = || self.lines.is_empty() && !self.is_being_written.load(Ordering::SeqCst);
        wait_until(FLUSH_TIMEOUT, Duration::from_micros(50), is_done);
    }
}
