//! Parses the options of the agent string and of the launcher's flags, from one table that also holds their help.
//!
//! Each row of the table is a [`Spec`]; [`agent_options`] and [`offline_options`] list the rows. Parsing yields
//! [`Options`], whose [`Events`] say what is sampled, whose [`Target`]s say which [`Format`] goes to which file, and
//! whose [`ViewOptions`] holds the view options.

#![forbid(unsafe_code)]

mod combinations;
mod dumps;
mod error;
mod events;
mod file_name;
mod format;
mod long_runs;
mod outputs;
mod parse;
mod pattern;
mod settings;
mod spec;
mod table;
mod values;
mod view;
mod window;

pub use dumps::{ConditionalDumps, DumpCondition, HeapLimit};
pub use error::Error;
pub use events::{DEFAULT_LEAK_TAIL, Event, Events, Methods, Trace};
pub use file_name::{FileName, Substitutions};
pub use format::Format;
pub use long_runs::{JdkSettings, Receiver, Retention, When};
pub use outputs::Target;
pub use pattern::Pattern;
pub use settings::*;
pub use spec::{Offline, Spec, Value, ViewGroup};
pub use table::{agent_options, offline_options};
pub use values::{ratio, seconds, share};
pub use view::ViewOptions;
pub use window::Window;
