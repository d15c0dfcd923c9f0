//! Readers of HotSpot's structures. Given a garbage address, a reader returns `None` or garbage but never faults.

pub(crate) mod call_trace;
pub mod code;
mod field;
pub mod heap;
mod layout;
pub mod method;
mod stream;
pub mod thread;

pub use field::{BlobSection, Field};
pub use layout::Layout;
