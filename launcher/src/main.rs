//! `jvmprof`: attaches the agent to JVMs and controls it, and reads recordings.

mod agent_file;
mod allocator;
mod attach;
mod cli;
mod client;
mod commands;
mod console;
mod offline;
mod output_files;
mod signals;
mod socket;
mod target;
mod top;
mod trust;

use std::process::ExitCode;

use cli::Invocation;

const EXIT_USAGE: u8 = 2;

#[global_allocator]
static ALLOCATOR: allocator::ExitWhenExhausted = allocator::ExitWhenExhausted;

fn main() -> ExitCode {
    let invocation = match cli::parse(std::env::args_os().collect()) {
        Ok(invocation) => invocation,
        Err(cli::Error::Clap(error)) => error.exit(),
        Err(cli::Error::Options(problem)) => {
            console::error(&problem);
            return ExitCode::from(EXIT_USAGE);
        }
    };
    let outcome = match invocation {
        Invocation::Collect { target, request, duration } => commands::collect(&target, &request, duration),
        Invocation::Control { target, request } => commands::control(&target, &request),
        Invocation::Run { command, request } => commands::run(&command, request),
        Invocation::Jcmd { target, words } => commands::jcmd(&target, &words),
        Invocation::Top { target, library, view_options } => {
            top::run(&target, library.as_deref(), &view_options)
        }
        Invocation::Ps { json } => commands::ps(json),
        Invocation::Doctor { target, json } => commands::doctor(target.as_deref(), json),
        Invocation::AgentPath => {
            agent_file::unpack().and_then(|path| console::print(&format!("{}\n", path.display())))
        }
        Invocation::Offline(command) => offline::run(command),
        Invocation::Print(text) => console::print(&text),
    };
    outcome.unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
