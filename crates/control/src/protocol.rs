//! The messages between a launcher and an agent, and the names that both must agree on.

use jvmprof_options::LogLevel;
use serde::{Deserialize, Serialize};

/// `jvmprof run` puts a JSON list of options in this variable, and passes [`FROM_ENVIRONMENT`] as the agent
/// string. That way they may hold commas, blanks and quotes.
pub const OPTIONS_VARIABLE: &str = "JVMPROF_RUN_OPTIONS";
pub const FROM_ENVIRONMENT: &str = "@JVMPROF_RUN_OPTIONS";

/// What `status` says of a JVM in which no run is on.
pub const NOT_ACTIVE: &str = "Profiler is not active\n";
pub const NOT_RUNNING: &str = "the profiler is not running";
pub const ALREADY_RUNNING: &str = "the profiler is already running; end that run with stop";

/// How an agent's socket name starts. A random part follows, so that nobody can take the name first.
pub fn socket_prefix(pid_namespace: u64, own_pid: u32) -> String {
    format!("jvmprof.{pid_namespace}.{own_pid}.")
}

/// The agent's first words.
#[derive(Debug, Serialize, Deserialize)]
pub enum Greeting {
    Welcome {
        version: String,
        runs: usize,
        running: bool,
    },
    Refused(String),
    /// Asks the launcher for its credentials; one of the other greetings follows. The agent sends this only where
    /// `SO_PEERCRED` is of no use, and there the launchers that do not know it hang up before they read anything.
    SendCredentials,
}

/// Its first descriptor stands for the caller's standard output. The others are the files that the options
/// name, in their order: the agent opens no path on a launcher's word. Only a run that makes new files as it goes
/// comes without them, and the JVM opens those with its own rights.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub options: Vec<String>,
    /// What messages call each of those files.
    pub file_names: Vec<String>,
    /// Whether the run that this starts ends when the launcher hangs up. Its end gets a second reply.
    pub tethered: bool,
    /// Whether its one file is for a live view, of the run that is on or else of one that leaves no trace.
    #[serde(default)]
    pub watches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Info,
    Warning,
    /// The request failed, wholly or in part.
    Error,
}

impl Severity {
    pub fn level(self) -> LogLevel {
        match self {
            Self::Info => LogLevel::Info,
            Self::Warning => LogLevel::Warn,
            Self::Error => LogLevel::Error,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub severity: Severity,
    pub text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub messages: Vec<Message>,
}
