//! The JVM as the agent sees it: JVMTI, JNI and HotSpot's own structures.
//!
//! Calls into Java use the `jni` crate, and [`java`] adds what that lacks.
//! [`jvmti::Jvmti`] makes the tool interface's calls. The JVM's events go to
//! the one [`jvmti::events::Listener`] that the agent registers. [`hotspot::HotSpot`] reads what neither interface
//! offers, at offsets from the JVM's own VMStructs tables, and builds the layout that the sampler walks stacks by.
//! This crate knows nothing of profiling runs or engines.

pub mod hotspot;
pub mod java;
pub mod jvmti;
pub mod method;
pub mod stubs;

/// The C types in the signatures of entry points and native methods.
pub use jni::sys;
