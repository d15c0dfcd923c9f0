//! Reads recordings one chunk at a time, driven by each chunk's metadata. Damaged parts are skipped and reported.

mod chunk;
mod contents;
mod cursor;
mod error;
mod header;
mod key_map;
mod pools;
mod reader;
mod records;
mod repair;
mod rows;
mod splitter;
mod types;
mod usage;
mod value;

pub use chunk::Chunk;
pub use contents::Event;
pub use error::{Error, Flaw};
pub use header::Header;
pub use key_map::KeyMap;
pub use pools::Pool;
pub use reader::Reader;
pub use rows::RowReader;
pub use types::{FieldType, TimeUnit, ValueType};
pub use usage::{RecordingUsage, Usage, UsageByType};
pub use value::{Array, Object, Value};
