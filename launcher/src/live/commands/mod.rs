//! One function for each command.

mod doctor;
mod profile;
mod run;

use std::process::ExitCode;

use anyhow::Result;

pub use doctor::doctor;
pub use profile::{collect, control};
pub use run::run;

use crate::console;
use crate::live::log::exit_code;
use crate::live::{attach, target};

pub fn jcmd(target: &str, words: &[String]) -> Result<ExitCode> {
    let answer = attach::jcmd(&target::choose(target)?, &words.join(" "))?;
    console::print_from(answer.text).map(|_| exit_code(answer.succeeded))
}

pub fn attach_operation(target: &str, words: &[String]) -> Result<ExitCode> {
    let answer = attach::send_command(
        &target::choose(target)?,
        &Vec::from_iter(words.iter().map(String::as_str)),
        None,
    )?;
    console::print_from(answer.text).map(|_| exit_code(answer.succeeded))
}

pub fn ps(json: bool) -> Result<ExitCode> {
    let jvms = target::all_jvms();
    if json { console::print_json(&jvms) } else { console::print(&target::table(&jvms)) }
}
