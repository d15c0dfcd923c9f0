//! Messages: one line each, on standard error or in the file that `log=` names.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::anyhow;
use jvmprof_control::{Message, Severity};
use jvmprof_model::printable;
use jvmprof_options::{LogLevel, Options};

use crate::outputs;
use crate::sync::lock;

struct Log {
    file: Option<File>,
    level: LogLevel,
}

static LOG: Mutex<Log> = Mutex::new(Log { file: None, level: LogLevel::Info });

pub fn configure(options: &Options) {
    lock(&LOG).level = options.effective_log_level();
    let Some(name) = &options.log else { return };
    let path = name.expand(std::process::id(), 0).map_err(|problem| anyhow!(problem));
    match path.and_then(|path| outputs::open(&path, "log", File::options().create(true).append(true))) {
        Ok(file) => lock(&LOG).file = Some(file),
        Err(error) => write(&failure(&error)),
    }
}

pub fn failure(error: &anyhow::Error) -> Message {
    Message { severity: Severity::Error, text: format!("{error:#}") }
}

pub fn write(message: &Message) {
    let log = lock(&LOG);
    if message.severity.level() >= log.level {
        let line = format!("[jvmprof] {}\n", printable(&message.text));
        // There is nowhere left to report a failure.
        _ = match log.file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }
}
