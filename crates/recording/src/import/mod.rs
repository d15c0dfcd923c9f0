//! Turns files into the event stream that a running agent produces.

mod code;
mod collapsed;
mod compile_log;
mod constants;
mod datadog;
mod event_role;
mod gc;
mod importer;
mod interner;
mod jit;
mod labels;
mod leaks;
mod markers;
mod old_objects;
mod producer;
mod samples;
mod selection;
mod slow_calls;
mod time;

pub use collapsed::{CollapsedError, read_collapsed};
pub use compile_log::{is_printed_compilation, read_compile_log, read_printed_compilations};
pub use gc::GcAssembler;
pub use importer::Importer;
pub use selection::Selection;
