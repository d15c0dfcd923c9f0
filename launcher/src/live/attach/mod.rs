//! HotSpot's attach protocol, version 1, which JDK 8 to 27 speak.

mod delivery;
mod listener;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use delivery::Delivery;

use crate::live::signals::Signals;
use crate::live::target::Process;

/// The JVM's limit on one argument.
const MAX_ARGUMENT_BYTES: usize = 1024;
const MAX_SHORT_RESPONSE_BYTES: u64 = 64 << 10;
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);

const DYNAMIC_LOADING_FIX: &str = "restart it with -agentpath:$(jvmprof agent-path), which loads the agent idle, or with -XX:+EnableDynamicAgentLoading";

pub struct Response {
    pub succeeded: bool,
    pub text: BufReader<UnixStream>,
}

/// Sends an operation with up to three arguments, and reads the status of the response.
pub fn send_command(process: &Process, words: &[&str], timeout: Option<Duration>) -> Result<Response> {
    ensure!(
        words.iter().all(|word| word.len() <= MAX_ARGUMENT_BYTES),
        "the command is too long, since a JVM accepts at most {MAX_ARGUMENT_BYTES} bytes; shorten it"
    );
    let mut socket = listener::connect(process)?;
    let request: String =
        ["1"].iter().chain(words).chain(&[""; 3]).take(5).map(|word| format!("{word}\0")).collect();
    socket.set_read_timeout(timeout)?;
    let sent = socket.write_all(request.as_bytes());
    let (mut text, mut status) = (BufReader::new(socket), String::new());
    sent.and_then(|()| (&mut text).take(16).read_line(&mut status))
        .with_context(|| format!("JVM {} does not answer", process.pid))?;
    let status: i32 = status.trim().parse().map_err(|_| {
        anyhow!(
            "JVM {} closed the connection; it accepts commands only from its own user and group ({}, gid {}) and from root",
            process.pid,
            process.user(),
            process.gid
        )
    })?;
    Ok(Response { succeeded: status == 0, text })
}

/// Sends a command whose response is short. The inner result holds the response's text, or the JVM's error message.
fn send_short_command(process: &Process, words: &[&str]) -> Result<Result<String, String>> {
    let (answer, mut bytes) = (send_command(process, words, Some(LOAD_TIMEOUT))?, Vec::new());
    answer.text.take(MAX_SHORT_RESPONSE_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(if answer.succeeded { Ok(text) } else { Err(text) })
}

/// Runs a diagnostic command. It may take long, as a heap dump does.
pub fn jcmd(process: &Process, command: &str) -> Result<Response> {
    send_command(process, &["jcmd", command], None)
}

/// How a JVM treats an agent that is loaded while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicLoading {
    Silent,
    /// JDK 21 and later print a warning, unless the flag was given.
    Warns,
    Forbidden,
}

pub fn dynamic_loading(process: &Process) -> Result<DynamicLoading> {
    let flag = send_short_command(process, &["printflag", "EnableDynamicAgentLoading"])?.unwrap_or_default();
    if flag.starts_with("-XX:-") {
        return Ok(DynamicLoading::Forbidden);
    }
    let version = send_short_command(process, &["jcmd", "VM.version"])?.unwrap_or_default();
    let major =
        version.rsplit_once(" JDK ").and_then(|(_, number)| number.split('.').next()?.parse::<u32>().ok());
    let warns = major >= Some(21) && listener::last_flag(process, "EnableDynamicAgentLoading").is_none();
    Ok(if warns { DynamicLoading::Warns } else { DynamicLoading::Silent })
}

/// Fails if no agent of ours can be loaded into this JVM.
pub fn check_loading(process: &Process, loading: DynamicLoading) -> Result<()> {
    let pid = process.pid;
    ensure!(
        loading != DynamicLoading::Forbidden,
        "JVM {pid} runs with -XX:-EnableDynamicAgentLoading; {DYNAMIC_LOADING_FIX}"
    );
    ensure!(
        !process.runtime()?.musl,
        "JVM {pid} runs on musl, which jvmprof does not support; use an image with glibc"
    );
    Ok(())
}

/// Loads the agent without starting it, from the path `library` in the JVM's file system, or else from a copy that is
/// delivered there.
pub fn load_agent(process: &Process, library: Option<&str>) -> Result<()> {
    // Ctrl-C is held back until the copy has been removed again.
    let _signals = Signals::hold(&[])?;
    library.map(|path| delivery::check_library(process, path)).transpose()?;
    let delivery = library.is_none().then(|| Delivery::to(process)).transpose()?;
    let path = delivery.as_ref().map(Delivery::path).or(library).unwrap_or_default();
    match send_short_command(process, &["load", path, "true", ""])? {
        Ok(code) if code == "0" || code == "return code: 0" => Ok(()),
        Ok(reason) | Err(reason) => {
            bail!(
                "JVM {} could not load {path} ({reason}); the JVM's standard error may say more",
                process.pid
            )
        }
    }
}
