//! Appends to a JFR file so that it is a finished, valid recording after every flush.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::{Encoder, Type, TypeId, metadata};

const HEADER_LEN: u64 = 68;
const VERSION: [u8; 4] = [0, 2, 0, 0];
/// State 0 (finished), then the flag for compressed integers.
const FLAGS: [u8; 4] = [0, 0, 0, 1];
const NANOSECONDS: u128 = 1_000_000_000;
const METADATA_EVENT: u64 = 0;
const CHECKPOINT_EVENT: u64 = 1;

/// One instant on two clocks: the monotonic tick counter and the time of day.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub ticks: u64,
    pub since_epoch: Duration,
    pub ticks_per_second: u64,
}

#[derive(Default)]
struct Pool {
    count: u64,
    entries: Encoder,
}

struct Chunk {
    /// The offset of the chunk's header in the file.
    offset: u64,
    start: Clock,
    /// The bytes of the chunk that are in the file, which is 0 until the first flush.
    len: u64,
    /// The offset of the latest checkpoint from the chunk's start.
    checkpoint: Option<u64>,
}

pub struct Writer {
    file: File,
    metadata: Vec<u8>,
    chunk: Chunk,
    /// Added to the caller's ticks, to put them on the clock of the file's first chunk.
    shift: u64,
    /// The bytes that the next flush appends to the chunk.
    pending: Encoder,
    pools: BTreeMap<TypeId, Pool>,
}

/// JDK 25 reads a whole file by the clock of its first chunk, so a recording that is appended must continue that clock.
fn shift_to_first_chunk(file: &File, start: Clock) -> Option<u64> {
    let mut header = [[0; 8]; 7];
    file.read_exact_at(header.as_flattened_mut(), 0).ok()?;
    let [.., since_epoch, _, ticks] = header.map(u64::from_be_bytes);
    let elapsed = start.since_epoch.as_nanos().checked_sub(since_epoch.into())?;
    ((elapsed * u128::from(start.ticks_per_second) / NANOSECONDS) as u64)
        .checked_add(ticks)?
        .checked_sub(start.ticks)
}

impl Writer {
    /// Creates a writer that appends to `file`. Nothing is written before the first flush.
    pub fn new(file: File, types: &[Type], start: Clock) -> io::Result<Self> {
        let chunk = Chunk { offset: file.metadata()?.len(), start, len: 0, checkpoint: None };
        let mut writer = Self {
            shift: shift_to_first_chunk(&file, start).unwrap_or(0),
            file,
            metadata: metadata::encode(types),
            chunk,
            pending: Encoder::default(),
            pools: BTreeMap::new(),
        };
        writer.start_chunk(start);
        Ok(writer)
    }

    /// Starts a chunk, in which no earlier constant may be used. Call it only right after a flush.
    pub fn start_chunk(&mut self, start: Clock) {
        let start = Clock { ticks: start.ticks + self.shift, ..start };
        self.chunk = Chunk { offset: self.chunk.offset + self.chunk.len, start, len: 0, checkpoint: None };
        self.pending.0.resize(HEADER_LEN as usize, 0);
        self.pending.sized(|event| {
            // The JDK parses metadata anew only when its id changes.
            event.long(METADATA_EVENT).long(start.ticks).long(0).long(start.ticks).0.extend(&self.metadata);
        });
    }

    /// Adds an event; `fields` writes those after the start time.
    pub fn event(&mut self, kind: TypeId, ticks: u64, fields: impl FnOnce(&mut Encoder)) {
        self.pending.sized(|event| fields(event.long(kind.0).long(ticks + self.shift)));
    }

    /// Adds a constant, whose fields the caller must write to the result.
    ///
    /// An id must not have had another meaning in the previous chunk, because the JDK would keep that meaning.
    pub fn constant(&mut self, kind: TypeId, id: u64) -> &mut Encoder {
        let pool = self.pools.entry(kind).or_default();
        pool.count += 1;
        pool.entries.long(id)
    }

    /// The bytes that await a flush.
    pub fn pending_len(&self) -> usize {
        self.pending.0.len() + self.pools.values().map(|pool| pool.entries.0.len()).sum::<usize>()
    }

    pub fn chunk_len(&self) -> u64 {
        self.chunk.len
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where the current chunk starts in the file.
    pub fn chunk_offset(&self) -> u64 {
        self.chunk.offset
    }

    /// Continues in `file`, with the current chunk at `offset`. The flushed part of that chunk must be there already.
    pub fn move_to(&mut self, file: File, offset: u64) {
        (self.file, self.chunk.offset) = (file, offset);
    }

    /// Inserts finished chunks from elsewhere before the current chunk, which must not have been flushed yet.
    pub fn insert(&mut self, mut chunks: impl Read) -> io::Result<()> {
        let mut file = &self.file;
        let copied =
            file.seek(SeekFrom::Start(self.chunk.offset)).and_then(|_| io::copy(&mut chunks, &mut file));
        self.chunk.offset += copied.inspect_err(|_| drop(file.set_len(self.chunk.offset)))?;
        Ok(())
    }

    /// Appends what is pending in one write, and makes the header cover it in another.
    /// After an error the file is as the last flush left it, and the writer is of no further use.
    pub fn flush(&mut self, ticks: u64) -> io::Result<()> {
        let ticks = ticks + self.shift;
        self.checkpoint(ticks);
        let (offset, written) = (self.chunk.offset, self.chunk.len);
        self.chunk.len += self.pending.0.len() as u64;
        let header = self.header(ticks);
        let outcome = if written == 0 {
            self.pending.0[..header.len()].copy_from_slice(&header);
            self.file.write_all_at(&self.pending.0, offset)
        } else {
            let appended = self.file.write_all_at(&self.pending.0, offset + written);
            appended.and_then(|()| self.file.write_all_at(&header, offset))
        };
        self.pending.0.clear();
        // Readers take any bytes after the last chunk for a broken chunk, so they are cut off. The write's error is the
        // one that is reported.
        outcome.inspect_err(|_| drop(self.file.set_len(offset + written)))
    }

    /// Moves the new constants into a checkpoint that links back to the one before.
    fn checkpoint(&mut self, ticks: u64) {
        if self.pools.is_empty() && self.chunk.checkpoint.is_some() {
            return;
        }
        let position = self.chunk.len + self.pending.0.len() as u64;
        let link =
            self.chunk.checkpoint.replace(position).map_or(0, |earlier| earlier.wrapping_sub(position));
        let pools = std::mem::take(&mut self.pools);
        self.pending.sized(|event| {
            event
                .long(CHECKPOINT_EVENT)
                .long(ticks)
                .long(0)
                .long(link)
                .boolean(true)
                .long(pools.len() as u64);
            for (kind, pool) in pools {
                event.long(kind.0).long(pool.count).0.extend(pool.entries.0);
            }
        });
    }

    fn header(&self, ticks: u64) -> Vec<u8> {
        let Chunk { start, len, checkpoint, .. } = self.chunk;
        let numbers = [
            len,
            checkpoint.unwrap_or_default(),
            HEADER_LEN,
            start.since_epoch.as_nanos() as u64,
            (u128::from(ticks.saturating_sub(start.ticks)) * NANOSECONDS / u128::from(start.ticks_per_second))
                as u64,
            start.ticks,
            start.ticks_per_second,
        ];
        [b"FLR\0", &VERSION, numbers.map(u64::to_be_bytes).as_flattened(), &FLAGS].concat()
    }
}
