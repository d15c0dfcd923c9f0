//! Messages: one line each, on standard error or in the file that `log=` names.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use jvmprof_options::{LogLevel, Options};
use jvmprof_profile::printable;

use crate::outputs;
use crate::sync::lock;

struct Log {
    file: Option<File>,
    level: LogLevel,
}

static LOG: Mutex<Log> = Mutex::new(Log { file: None, level: LogLevel::Info });

#[derive(Clone, Debug)]
pub struct Message {
    pub level: LogLevel,
    pub text: String,
}

pub fn configure(options: &Options) {
    let level = options.log_level.max(if options.quiet { LogLevel::Warn } else { LogLevel::Debug });
    lock(&LOG).level = level;
    let Some(name) = &options.log else { return };
    let file = outputs::expand(name, 0)
        .and_then(|path| outputs::open(&path, File::options().create(true).append(true)));
    match file {
        Ok(file) => lock(&LOG).file = Some(file),
        Err(cause) => error(&format!("{cause:#}")),
    }
}

pub fn write(level: LogLevel, text: &str) {
    let log = lock(&LOG);
    if level >= log.level {
        let line = format!("[jvmprof] {}\n", printable(text));
        // There is nowhere left to report a failure.
        _ = match log.file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }
}

pub fn error(text: &str) {
    write(LogLevel::Error, text);
}
