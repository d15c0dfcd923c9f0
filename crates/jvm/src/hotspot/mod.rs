//! Reads HotSpot's internal structures. The offsets come from the running JVM's VMStructs tables.

mod check;
pub mod code;
mod compiled_check;
pub mod compilers;
mod flags;
mod handles;
mod heap_usage;
mod layout;
mod libjvm;
mod monitors;
mod natives;
pub mod nmethods;
mod objects;
mod perf_data;
mod structs;
mod threads;

pub use compiled_check::check_compiled_code;
pub use handles::object_address;
pub use heap_usage::HeapUsage;
pub use libjvm::HotSpot;
pub use monitors::Monitors;
pub use natives::NativeMethods;
pub use perf_data::PerfData;
pub use structs::Library;
