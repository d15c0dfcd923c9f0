//! Reading recordings a chunk at a time, by what each chunk's metadata says. What is damaged is left out and told.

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
