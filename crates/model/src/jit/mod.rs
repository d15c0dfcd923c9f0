//! What the JIT compilers did, in one form for the agent, the JDK's recorder and compile logs.

mod events;
mod inlining;
mod names;

pub use events::*;
pub use inlining::{Call, Decision, Inlining, Node};
pub use names::*;
