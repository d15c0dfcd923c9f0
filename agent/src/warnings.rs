//! Warnings on their way from any thread to the collector thread.

use std::sync::Mutex;

use jvmprof_control::{Message, Severity};

use crate::sync::lock;

/// At most this many warnings are queued between two polls; later ones are dropped.
const MAX_QUEUED: usize = 20;

#[derive(Default)]
pub struct Warnings(Mutex<Vec<Message>>);

impl Warnings {
    pub fn push(&self, text: String) {
        let mut queued = lock(&self.0);
        if queued.len() < MAX_QUEUED && queued.iter().all(|message| message.text != text) {
            queued.push(Message { severity: Severity::Warning, text });
        }
    }

    pub fn take(&self) -> Vec<Message> {
        std::mem::take(&mut lock(&self.0))
    }
}
