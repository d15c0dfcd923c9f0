//! Starts and stops runs, and executes commands on them.
//!
//! Nothing here calls the JVM or opens a file directly. The controller sees the JVM through [`ProfiledJvm`], and
//! threads, the log and the disk through [`jvmprof_output::Host`], so its tests can replace all of those.

mod collector_thread;
mod command;
mod commands;
mod jvm;
mod run;
mod settings;
mod state;
mod status;
#[cfg(test)]
mod tests;

pub use command::{Command, Console, EndCallback, open_outputs};
pub use commands::{CommandId, Controller, Exit, failure};
pub use jvm::{JdkRecording, ProfiledJvm, Sampler, Timeouts};
