//! Reading recordings a chunk at a time, by what each chunk's metadata says. What is damaged is left out and told.

mod chunk;
mod cursor;
mod header;
mod keyed;
mod pools;
mod records;
mod repair;
mod rows;
mod source;
mod types;
mod usage;
mod value;

use std::io::{self, Read};
use std::sync::Arc;

pub use chunk::{Chunk, Event};
pub use header::Header;
pub use keyed::Keyed;
pub use pools::Pool;
pub use rows::Rows;
use source::{Piece, Source};
use types::Types;
pub use types::{FieldType, TimeUnit, ValueType};
pub use usage::{RecordingUsage, Usage, UsageByType};
pub use value::{Array, Object, Value};

/// Further flaws of one input are only counted.
const MAX_FLAWS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is no JFR file")]
    NotJfr,
    #[error("it is in JFR format {0}.{1}; only 1.0 to 2.1 can be read")]
    Version(u16, u16),
    #[error("its chunk at offset {0} is larger than 2 GiB, the most that can be read")]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Something that is missing. Offsets are in the input as it was given to the reader.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is cut short at offset {0}, or is still being written")]
    Cut(u64),
    #[error("it is damaged at offset {offset}, and {len} bytes are left out")]
    Damaged { offset: u64, len: u64 },
    #[error("the chunk at offset {0} has no readable metadata, and is left out")]
    NoMetadata(u64),
    #[error("it cannot be read past offset {0}: {1}")]
    Unreadable(u64, String),
}

pub struct Reader<R> {
    source: Source<R>,
    /// Those of the last chunk.
    types: Option<Arc<Types>>,
    flaws: Vec<Flaw>,
    flaw_count: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { source: Source::new(input), types: None, flaws: Vec::new(), flaw_count: 0 }
    }

    /// The first flaws that have been met so far, and how many there were in all.
    pub fn flaws(&self) -> (&[Flaw], u64) {
        (&self.flaws, self.flaw_count)
    }

    fn note(&mut self, flaws: impl IntoIterator<Item = Flaw>) {
        for flaw in flaws {
            self.flaw_count += 1;
            self.flaws.extend(Some(flaw).filter(|_| self.flaw_count <= MAX_FLAWS as u64));
        }
    }

    /// `None` at the end of the input.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            let mut flaws = Vec::new();
            let chunk = match self.source.next(&mut flaws)? {
                Piece::End => {
                    self.note(flaws);
                    return Ok(None);
                }
                Piece::Junk => None,
                Piece::Chunk(header, bytes) => Chunk::index(header, bytes, self.types.as_ref(), &mut flaws),
            };
            self.note(flaws);
            if let Some(chunk) = chunk {
                self.types = Some(chunk.types.clone());
                return Ok(Some(chunk));
            }
        }
    }
}
