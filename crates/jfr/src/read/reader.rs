//! Reads the chunks of a recording one after another.

use std::io::Read;
use std::sync::Arc;

use super::chunk::Chunk;
use super::error::{Error, Flaw};
use super::splitter::{ChunkSplitter, Segment};
use super::types::Types;

/// At most this many flaws of one input are kept; later ones are only counted.
const MAX_FLAWS: usize = 100;

pub struct Reader<R> {
    splitter: ChunkSplitter<R>,
    /// The types of the previous chunk.
    types: Option<Arc<Types>>,
    flaws: Vec<Flaw>,
    flaw_count: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { splitter: ChunkSplitter::new(input), types: None, flaws: Vec::new(), flaw_count: 0 }
    }

    /// The first flaws that were found so far, and the number of all of them.
    pub fn flaws(&self) -> (&[Flaw], u64) {
        (&self.flaws, self.flaw_count)
    }

    fn add_flaws(&mut self, flaws: impl IntoIterator<Item = Flaw>) {
        for flaw in flaws {
            self.flaw_count += 1;
            self.flaws.extend(Some(flaw).filter(|_| self.flaw_count <= MAX_FLAWS as u64));
        }
    }

    /// Returns the next chunk, or `None` at the end of the input.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            let mut flaws = Vec::new();
            let chunk = match self.splitter.next(&mut flaws)? {
                Segment::End => {
                    self.add_flaws(flaws);
                    return Ok(None);
                }
                Segment::Garbage => None,
                Segment::Chunk(header, bytes) => Chunk::index(header, bytes, self.types.as_ref(), &mut flaws),
            };
            self.add_flaws(flaws);
            if let Some(chunk) = chunk {
                self.types = Some(chunk.types.clone());
                return Ok(Some(chunk));
            }
        }
    }
}
