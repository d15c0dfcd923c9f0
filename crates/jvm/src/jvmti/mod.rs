//! Safe wrappers for the JVMTI functions and events that the agent uses.

mod classes;
mod declarations;
mod env;
pub mod events;

pub use crate::java::exchange_bytes;
pub use declarations::{Capability, SAMPLED_OBJECT_ALLOC};
pub use env::{Error, Jvmti};
pub use jvmti_sys::jvmtiEvent as Event;
