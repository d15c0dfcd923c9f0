//! Splits the input into chunks. A header's size is trusted only if it leads to another chunk or to the end of the
//! input.

use std::io::Read;

use memchr::memmem;

use super::header::{self, Header, MAGIC};
use super::{Error, Flaw};

const MAX_CHUNK_BYTES: usize = 2 << 30;
const SEARCH_STEP: usize = 1 << 20;

pub(super) enum Segment {
    Chunk(Header, Vec<u8>),
    /// Bytes that belong to no chunk.
    Garbage,
    End,
}

pub(super) struct ChunkSplitter<R> {
    /// The input, or `None` once it has ended.
    input: Option<R>,
    buffer: Vec<u8>,
    /// How many bytes of the buffer have been consumed.
    taken: usize,
    /// The offset in the input of the buffer's first unconsumed byte.
    offset: u64,
    has_seen_chunk: bool,
}

impl<R: Read> ChunkSplitter<R> {
    pub fn new(input: R) -> Self {
        Self { input: Some(input), buffer: Vec::new(), taken: 0, offset: 0, has_seen_chunk: false }
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    /// Reads until `len` bytes are buffered. Memory grows with the bytes that arrive, not with the size that a header
    /// claims.
    fn fill(&mut self, len: usize, flaws: &mut Vec<Flaw>) -> Result<(), Error> {
        let missing = len.saturating_sub(self.rest().len());
        let Some(input) = self.input.as_mut().filter(|_| missing > 0) else { return Ok(()) };
        match input.take(missing as u64).read_to_end(&mut self.buffer) {
            Ok(read) if read == missing => return Ok(()),
            Ok(_) => {}
            Err(error) if self.offset == 0 && self.rest().len() < header::LEN => return Err(error.into()),
            Err(error) => {
                flaws.push(Flaw::Unreadable(self.offset + self.rest().len() as u64, error.to_string()))
            }
        }
        self.input = None;
        Ok(())
    }

    /// Returns the offset of the next header after the buffer's first byte. Without one, it returns the end of the
    /// input, or stops searching at about `limit`.
    fn next_header(&mut self, limit: usize, flaws: &mut Vec<Flaw>) -> Result<usize, Error> {
        let mut from = 1;
        loop {
            self.fill(from + SEARCH_STEP + header::LEN, flaws)?;
            let (rest, is_all) = (self.rest(), self.input.is_none());
            let mut places =
                memmem::find_iter(rest.get(from..).unwrap_or_default(), MAGIC).map(|at| from + at);
            if let Some(at) = places.find(|&at| Header::parse(&rest[at..], 0).is_some()) {
                return Ok(at);
            }
            from = if is_all { rest.len() } else { rest.len() - header::LEN };
            if is_all || from > limit {
                return Ok(from);
            }
        }
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        self.offset += len as u64;
        if len < self.rest().len() / 2 {
            self.taken += len;
            return self.buffer[self.taken - len..self.taken].to_vec();
        }
        let rest = self.buffer.split_off(self.taken + len);
        let mut bytes = std::mem::replace(&mut self.buffer, rest);
        bytes.drain(..std::mem::take(&mut self.taken));
        bytes
    }

    pub fn next(&mut self, flaws: &mut Vec<Flaw>) -> Result<Segment, Error> {
        self.fill(header::LEN, flaws)?;
        let (offset, rest) = (self.offset, self.rest());
        let Some(header) = Header::parse(rest, offset) else {
            return match Header::version_in(rest) {
                _ if rest.is_empty() => {
                    if self.has_seen_chunk {
                        Ok(Segment::End)
                    } else {
                        Err(Error::NotJfr)
                    }
                }
                Some((major, minor)) if offset == 0 && !matches!((major, minor), (1, 0) | (2, 0 | 1)) => {
                    Err(Error::Version(major, minor))
                }
                _ => self.skip_garbage(flaws),
            };
        };
        self.has_seen_chunk = true;
        let size = Some(header.size as usize).filter(|size| (header::LEN..=MAX_CHUNK_BYTES).contains(size));
        if let Some(size) = size {
            self.fill(size + header::LEN, flaws)?;
            if self
                .rest()
                .get(size..)
                .is_some_and(|after| after.is_empty() || Header::parse(after, 0).is_some())
            {
                return Ok(Segment::Chunk(header, self.take(size)));
            }
        }
        match self.next_header(MAX_CHUNK_BYTES, flaws)? {
            ..header::LEN => self.skip_garbage(flaws),
            len @ ..=MAX_CHUNK_BYTES => Ok(Segment::Chunk(header, self.take(len))),
            _ => Err(Error::TooLarge(offset)),
        }
    }

    fn skip_garbage(&mut self, flaws: &mut Vec<Flaw>) -> Result<Segment, Error> {
        let (offset, is_header) = (self.offset, self.rest().starts_with(MAGIC));
        // A file that starts with neither a header nor the zeroes of a lost block is not a recording.
        if offset == 0 && !is_header && !self.rest().starts_with(&[0; 8]) {
            return Err(Error::NotJfr);
        }
        self.has_seen_chunk |= is_header;
        let len = self.next_header(16 * SEARCH_STEP, flaws)?;
        self.take(len);
        let is_cut = is_header && len < header::LEN;
        flaws.push(if is_cut {
            Flaw::Cut(offset + len as u64)
        } else {
            Flaw::Damaged { offset, len: len as u64 }
        });
        Ok(Segment::Garbage)
    }
}
