//! The warnings and errors of one run.

use std::sync::{Arc, Mutex};

use jvmprof_control::{Message, Severity};

use crate::host::{Host, lock};

/// A run keeps this many messages of each severity. Later warnings are dropped, and later errors are only logged.
const MAX_MESSAGES: usize = 50;

/// Logs each distinct message once, and keeps it for the command that ends the run.
pub struct Diagnostics {
    pub(crate) host: Arc<dyn Host>,
    /// Nothing allocates under this lock, because a writer thread that is out of memory waits in the allocator.
    messages: Mutex<Vec<Arc<Message>>>,
}

impl Diagnostics {
    pub fn new(host: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self { host, messages: Mutex::new(Vec::with_capacity(3 * MAX_MESSAGES)) })
    }

    pub fn report(&self, message: Message) {
        let (message, mut messages) = (Arc::new(message), lock(&self.messages));
        let has_room =
            messages.iter().filter(|kept| kept.severity == message.severity).count() < MAX_MESSAGES;
        let is_new = messages.iter().all(|kept| kept.text != message.text);
        messages.extend((is_new && has_room).then(|| message.clone()));
        drop(messages);
        if is_new && (has_room || message.severity != Severity::Warning) {
            self.host.log(&message);
        }
    }

    pub fn warn(&self, text: String) {
        self.report(Message { severity: Severity::Warning, text });
    }

    /// Reports the error, if `outcome` is one.
    pub fn check<T>(&self, outcome: anyhow::Result<T>) -> Option<T> {
        let report = |error| self.report(Message { severity: Severity::Error, text: format!("{error:#}") });
        outcome.map_err(report).ok()
    }

    pub fn messages(&self) -> Vec<Message> {
        let mut messages = Vec::with_capacity(3 * MAX_MESSAGES);
        messages.extend(lock(&self.messages).iter().cloned());
        messages.iter().map(|message| Message::clone(message)).collect()
    }
}
