//! Safe wrappers for the JVMTI and JNI functions that we use.

mod additions;
mod calls;
mod classes;
mod env;
pub mod events;
mod jni;
mod members;
mod offsets;

pub use additions::{Capability, SAMPLED_OBJECT_ALLOC};
pub use calls::{Argument, Callee, exchange_bytes};
pub use jni::{JavaVm, Jni, Local, ThreadField, Weak};
pub use members::{Class, Getter, ObjectField, StaticMethod};
pub use offsets::{FieldOffsets, FindBootClass};

pub use env::{Error, Jvmti};
pub use jvmti_sys::jvmtiEvent as Event;
