//! What the agent needs of JNI beyond the `jni` crate.

mod code_source;
mod exceptions;
mod fields;
mod natives;
mod vm;
mod weak;

pub use code_source::{code_source, main_class};
pub use exceptions::ClearException;
pub use fields::{BootClass, LongField, ObjectField};
pub use natives::{exchange_bytes, native_env};
pub use vm::JavaVm;
pub use weak::Weak;
