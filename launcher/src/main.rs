//! `jvmprof`: attaches the agent to JVMs and controls it, and reads recordings and heap dumps.

mod allocator;
mod cli;
mod console;
#[cfg_attr(not(target_os = "linux"), path = "needs_linux.rs")]
mod live;
mod memory;
mod offline;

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
        Invocation::Live(command) => live::run(command),
        Invocation::Offline(command) => offline::run(command, live::take_heap_dump),
        Invocation::Print(text) => console::print(&text),
    };
    outcome.unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
