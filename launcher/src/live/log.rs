//! Reports how a command went: the messages that the log level asks for, and the exit status.

use std::process::ExitCode;

use jvmprof_control::{Message, Severity};
use jvmprof_options::LogLevel;

use crate::console;

/// Shows messages at or above a level.
#[derive(Clone, Copy)]
pub struct Log(pub LogLevel);

impl Log {
    pub fn write(self, severity: Severity, text: &str) {
        // A failure is never silent: the exit status needs its reason.
        if severity.level() >= self.0 || severity == Severity::Error {
            console::error(text);
        }
    }

    /// Shows an agent's messages, and returns whether none of them is an error.
    pub fn relay(self, messages: &[Message]) -> bool {
        messages.iter().for_each(|message| self.write(message.severity, &message.text));
        messages.iter().all(|message| message.severity != Severity::Error)
    }
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
