//! One table of options behind the agent string, the launcher's flags and the help text.

#![forbid(unsafe_code)]

mod events;
mod file_name;
mod long_runs;
mod outputs;
mod parse;
mod settings;
mod table;
mod values;

pub use events::{Event, Events, Methods, Trace};
pub use file_name::{FileName, Substitutes};
pub use long_runs::{JdkSettings, Receiver, Retention, When};
pub use outputs::{Format, Target};
pub use parse::Error;
pub use settings::*;
pub use table::{Spec, TABLE, Value};
pub use values::{seconds, share};
