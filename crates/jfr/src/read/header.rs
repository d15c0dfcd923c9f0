//! The first 68 bytes of a chunk.

use std::fs::File;
use std::os::unix::fs::FileExt;

pub(super) const MAGIC: &[u8; 4] = b"FLR\0";
pub(super) const LEN: usize = 68;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The offset of the chunk in the input.
    pub offset: u64,
    pub version: (u16, u16),
    /// The size that the writer last stated, which is wrong in a chunk that was never finished.
    pub size: u64,
    pub(super) metadata: u64,
    /// When the chunk starts, in nanoseconds since 1970.
    pub start: i64,
    /// The chunk's duration in nanoseconds.
    pub duration: i64,
    pub(super) start_ticks: i64,
    pub(super) ticks_per_second: i64,
    pub is_finished: bool,
}

impl Header {
    /// Reads the header of the chunk at `offset` in a file, if there is one.
    pub fn at(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; LEN];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Self::parse(&bytes, offset).filter(|header| header.size >= LEN as u64)
    }

    /// Reads the headers of a file's consecutive chunks, starting at `offset`.
    pub fn all(file: &File, offset: u64) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::at(file, offset), |last| {
            Self::at(file, last.offset.checked_add(last.size)?)
        })
    }

    pub(super) fn version_in(bytes: &[u8]) -> Option<(u16, u16)> {
        let [a, b, c, d] = *bytes.strip_prefix(MAGIC)?.first_chunk()?;
        Some((u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])))
    }

    /// Returns `None` unless `bytes` start with a plausible header.
    pub(super) fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        let version = Self::version_in(bytes).filter(|version| matches!(version, (1, 0) | (2, 0 | 1)))?;
        let bytes = bytes.get(..LEN)?;
        let [size, _checkpoint, metadata, start, duration, start_ticks, ticks_per_second] =
            bytes[8..].as_chunks().0.first_chunk()?.map(i64::from_be_bytes);
        let header = Self {
            offset,
            version,
            size: size as u64,
            metadata: metadata as u64,
            start,
            duration,
            start_ticks,
            ticks_per_second,
            is_finished: bytes[64] == 0,
        };
        (ticks_per_second > 0 && start >= 0).then_some(header)
    }

    pub fn nanos(&self, ticks: i64) -> i64 {
        self.scale(ticks.into())
    }

    fn scale(&self, ticks: i128) -> i64 {
        let nanos = if self.ticks_per_second == 1_000_000_000 {
            ticks
        } else {
            ticks * 1_000_000_000 / i128::from(self.ticks_per_second)
        };
        nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// Converts a timestamp in ticks to nanoseconds since 1970.
    pub fn time(&self, ticks: i64) -> i64 {
        self.start.saturating_add(self.scale(i128::from(ticks) - i128::from(self.start_ticks)))
    }
}
