//! A buffered window on a source.

use std::io;

use crate::error::{Error, Flaw};
use crate::record::number;
use crate::source::Source;

/// The buffer fits in a processor's second-level cache.
const BUFFER_BYTES: u64 = 128 << 10;

pub(crate) struct Cursor<'a> {
    source: &'a dyn Source,
    pub size: u64,
    /// The offset of the next byte to take.
    pub offset: u64,
    buffer: Vec<u8>,
    buffer_offset: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a dyn Source, offset: u64) -> io::Result<Self> {
        Ok(Self { source, size: source.size()?, offset, buffer: Vec::new(), buffer_offset: 0 })
    }

    #[cold]
    fn refill(&mut self, offset: u64, count: usize) -> Result<(), Error> {
        let left =
            self.size.checked_sub(offset).filter(|&left| left >= count as u64).ok_or(Flaw::Cut(self.size))?;
        self.buffer.resize(count.max(left.min(BUFFER_BYTES) as usize), 0);
        self.buffer_offset = offset;
        Ok(self.source.read_into(&mut self.buffer, offset)?)
    }

    /// Returns `count` bytes from `offset` on, and leaves the cursor where it is.
    #[inline]
    pub fn peek(&mut self, offset: u64, count: usize) -> Result<&[u8], Error> {
        if offset < self.buffer_offset
            || offset + count as u64 > self.buffer_offset + self.buffer.len() as u64
        {
            self.refill(offset, count)?;
        }
        let start = (offset - self.buffer_offset) as usize;
        Ok(&self.buffer[start..start + count])
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], Error> {
        self.offset += count as u64;
        self.peek(self.offset - count as u64, count)
    }

    #[inline]
    pub fn number(&mut self, size: u32) -> Result<u64, Error> {
        self.take(size as usize).map(number)
    }

    pub fn u32(&mut self) -> Result<u32, Error> {
        Ok(self.number(4)? as u32)
    }

    /// Passes over `count` bytes without reading them, and returns their range.
    #[inline]
    pub fn skip(&mut self, count: u64) -> Result<std::ops::Range<u64>, Error> {
        self.offset += count;
        if self.offset > self.size {
            Err(Flaw::Cut(self.size).into())
        } else {
            Ok(self.offset - count..self.offset)
        }
    }
}
