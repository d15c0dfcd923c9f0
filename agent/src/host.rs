//! Gives the output writers the agent's threads and its log.

use std::io;
use std::sync::Arc;

use jvmprof_control::Message;
use jvmprof_output::Host;

use crate::log::Log;
use crate::spawn::spawn_writer;

pub struct AgentHost(pub Arc<Log>);

impl Host for AgentHost {
    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        spawn_writer(name, work)
    }

    fn log(&self, message: &Message) {
        self.0.write(message);
    }

    fn without_signals(&self, signals: [i32; 2], work: &mut dyn FnMut()) {
        // SAFETY: the sets are valid for reading and writing. `nix` has no real-time signals.
        unsafe {
            let [mut set, mut earlier]: [libc::sigset_t; 2] = std::mem::zeroed();
            signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut earlier);
            work();
            libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, std::ptr::null_mut());
        }
    }
}
