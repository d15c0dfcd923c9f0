//! Takes the place of the module `live` on systems other than Linux, where the launcher only reads files.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Command, Subcommand};

use crate::cli::Live;
use crate::cli::offline::Offline;
use crate::offline::OpenDump;

pub fn run(_: Live) -> Result<ExitCode> {
    let offline = Offline::augment_subcommands(Command::new("jvmprof"));
    let names: Vec<_> = offline.get_subcommands().map(Command::get_name).collect();
    bail!(
        "this command needs Linux; run it where the JVM runs, then read the recording here with one of these commands: {}",
        names.join(", ")
    )
}

pub fn take_heap_dump(target: &str, _: Option<&str>, _: Option<&Path>) -> Result<OpenDump> {
    bail!(
        "there is no file {target}, and dumping a running JVM needs Linux; take the dump with jcmd PID GC.heap_dump"
    )
}
