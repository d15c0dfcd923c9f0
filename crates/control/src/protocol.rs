//! The messages between a launcher and an agent, and the names that both must agree on.

use jvmprof_options::LogLevel;
use serde::{Deserialize, Serialize};

/// `jvmprof run` puts a JSON list of options in this variable, and passes [`FROM_ENVIRONMENT`] as the agent string. The
/// options can then hold commas, spaces and quotes.
pub const OPTIONS_VARIABLE: &str = "JVMPROF_RUN_OPTIONS";
pub const FROM_ENVIRONMENT: &str = "@JVMPROF_RUN_OPTIONS";

/// The output of `status` for a JVM that is not being profiled.
pub const NOT_ACTIVE: &str = "Profiler is not active\n";
pub const NOT_RUNNING: &str = "the profiler is not running; start it with jvmprof start";
pub const ALREADY_RUNNING: &str = "the profiler is already running; end that run with jvmprof stop";

/// The prefix of an agent's socket name. A random suffix follows, so that no other process can bind the name first.
pub fn socket_prefix(pid_namespace: u64, own_pid: u32) -> String {
    format!("jvmprof.{pid_namespace}.{own_pid}.")
}

/// The first message on a connection, which the agent sends.
#[derive(Debug, Serialize, Deserialize)]
pub enum Greeting {
    Welcome {
        version: String,
        runs: usize,
        running: bool,
    },
    Refused(String),
    /// Asks the launcher for its credentials; one of the other greetings follows. The agent sends this only where
    /// `SO_PEERCRED` is of no use. On such a kernel, older launchers disconnect before they read anything.
    SendCredentials,
}

/// A command for the agent. The first descriptor that comes with it stands for the launcher's standard output. The
/// others are the files that the options name, in order, because the agent opens no path for a launcher. The exception
/// is a run that creates files as it goes, which the JVM opens with its own permissions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub options: Vec<String>,
    /// The name that messages use for each of the files.
    pub file_names: Vec<String>,
    /// Whether the run that this request starts ends when the launcher disconnects. The agent sends a second reply when
    /// that run ends.
    #[serde(rename = "tethered")]
    pub ends_on_disconnect: bool,
    /// Whether the request's one file feeds a live view. The view shows the active run, or else a temporary run that
    /// leaves no output.
    #[serde(default)]
    #[serde(rename = "watches")]
    pub is_live_view: bool,
    /// For `fdtransfer`, the event's default period. Two more descriptors then follow the files: the socket on which the
    /// agent asks for counters, and `/proc/kallsyms`.
    #[serde(default)]
    pub transferred_period: Option<u64>,
    /// The id of the tracepoint that `event=` names, which only root can usually read.
    #[serde(default)]
    pub tracepoint_id: Option<u64>,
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
