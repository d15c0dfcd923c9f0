//! Turns files into the event stream that a running agent produces.

mod collapsed;
mod collections;
mod compile_log;
mod compilers;
mod constants;
mod importer;
mod labels;
mod producer;
mod samples;
mod selection;
mod slow_calls;
mod texts;
mod time;

pub use collapsed::{BadLine, read_collapsed};
pub use collections::Collections;
pub use compile_log::read_compile_log;
pub use importer::Importer;
pub use selection::Selection;
