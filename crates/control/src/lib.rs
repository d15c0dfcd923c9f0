//! The protocol by which the launcher controls the agent: JSON lines and descriptors over an abstract Unix socket.
//!
//! Each side authenticates the other with [`peer`]. The agent then sends a [`Greeting`], the launcher sends one
//! [`Request`] with the descriptors of its output files, and the agent answers with a [`Reply`] of [`Message`]s.
//! [`counters`] parses the performance counters that a JVM publishes.
//!
//! A JVM keeps the agent that it first loaded, so launchers meet older agents. Fields may be added, with
//! defaults; none may change its meaning.

pub mod counters;
pub mod fdtransfer;
mod files;
pub mod peer;
mod protocol;
mod transport;

pub use files::{claim, disclaim, spool};
pub use protocol::*;
pub use transport::{MAX_FILES, receive, receive_with_files, send};
