//! Readers of HotSpot's structures. Any address may be garbage, and then gives `None` or other garbage.

pub(crate) mod call_trace;
pub mod code;
mod field;
pub mod heap;
mod layout;
pub mod method;
mod stream;
pub mod thread;

pub use field::{Field, Place};
pub use layout::Layout;
