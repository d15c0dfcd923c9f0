//! What we know of HotSpot beyond JVMTI. Every offset comes from the running JVM's own tables.

mod check;
pub mod compilers;
mod counters;
mod flags;
mod handles;
mod heap_use;
mod layout;
mod libjvm;
mod monitors;
pub mod nmethods;
mod objects;
mod structs;

pub use counters::Counters;
pub use handles::object_address;
pub use heap_use::HeapUse;
pub use libjvm::HotSpot;
pub use monitors::Monitors;
pub use structs::Library;
