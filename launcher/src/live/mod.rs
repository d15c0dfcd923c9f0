//! The commands that deal with running JVMs and with the agent. All that is specific to Linux is in this module.

mod agent_file;
mod attach;
mod client;
mod commands;
mod fdtransfer;
mod heap_dump;
mod log;
mod output_files;
mod signals;
mod socket;
mod target;
mod top;
mod trust;

use std::process::ExitCode;

use anyhow::Result;

pub use heap_dump::take_heap_dump;

use crate::cli::Live;
use crate::console;

pub fn run(command: Live) -> Result<ExitCode> {
    match command {
        Live::Collect { target, request, duration } => commands::collect(&target, &request, duration),
        Live::Control { target, request } => commands::control(&target, &request),
        Live::Run { command, request } => commands::run(&command, request),
        Live::Jcmd { target, words } => commands::jcmd(&target, &words),
        Live::Attach { target, words } => commands::attach_operation(&target, &words),
        Live::ServeCounters { pid, event } => fdtransfer::serve(pid, &event),
        Live::Top { target, library, view_options } => top::run(&target, library.as_deref(), &view_options),
        Live::Ps { json } => commands::ps(json),
        Live::Doctor { target, json } => commands::doctor(target.as_deref(), json),
        Live::AgentPath => console::print(&format!("{}\n", agent_file::unpack()?.display())),
    }
}
