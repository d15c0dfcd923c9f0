//! The JVM as the agent sees it: JVMTI, JNI and HotSpot's own structures.
//!
//! Calls into Java use the `jni` crate, and [`java`] adds what that crate lacks: [`java::JavaVm`] attaches threads, and
//! [`java::Weak`] is a weak reference that any thread may drop. [`jvmti::Jvmti`] wraps a JVMTI environment, whose
//! events go to the one [`jvmti::events::Listener`] that the agent registers. [`hotspot::HotSpot`] reads what neither
//! interface offers, at offsets from the JVM's VMStructs tables, and builds the layout for the sampler's stack walker.
//! [`method::JavaMethod`] and [`stubs::Stubs`] name the code in a stack. [`releases`] holds all that differs
//! between JDKs. This crate knows nothing of profiling runs or engines.

pub mod hotspot;
pub mod java;
pub mod jvmti;
pub mod method;
pub mod releases;
pub mod stubs;

/// The C types in the signatures of entry points and native methods.
pub use jni::sys;
