//! Finds the intact records of a chunk: its events, checkpoints and metadata.

use std::ops::Range;

use super::cursor::Cursor;
use super::header;
use super::types::Types;

pub(super) const METADATA: u64 = 0;
pub(super) const CHECKPOINT: u64 = 1;

/// After damage, reading resumes where this many consecutive records are plausible.
const RESYNC_RECORDS: usize = 6;

pub(super) struct Record {
    pub kind: u64,
    pub start: usize,
    /// The offset after the record's size field; `body` is the offset after its type.
    pub after_size: usize,
    pub body: usize,
    /// The end of the record, which in a truncated chunk may lie past the chunk's end.
    pub end: usize,
}

impl Record {
    #[inline]
    pub fn at(bytes: &[u8], start: usize) -> Option<Self> {
        let mut cursor = Cursor::new(bytes, start);
        let (size, after_size) = (cursor.long()? as u32 as usize, cursor.at);
        let (kind, body) = (cursor.long()?, cursor.at);
        (start + size > body).then_some(Self { kind, start, after_size, body, end: start + size })
    }

    /// The records that follow one another in `range`, as far as their sizes lead.
    pub fn all(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Self> {
        let bytes = &bytes[..range.end];
        std::iter::successors(Self::at(bytes, range.start), |record| Self::at(bytes, record.end))
            .filter(move |record| record.end <= range.end)
    }

    /// Whether the record's fields fit into its size or, with `must_fill`, take up exactly that size.
    fn holds_its_fields(&self, bytes: &[u8], types: &Types, must_fill: bool) -> bool {
        let Some(mut cursor) = bytes.get(..self.end).map(|bytes| Cursor::new(bytes, self.body)) else {
            return false;
        };
        match self.kind {
            // A run of zeroes that begins inside a record's size reads as a shorter record of metadata.
            METADATA if bytes[self.body..].starts_with(&[0; 8]) => false,
            METADATA | CHECKPOINT => !must_fill || self.has_plausible_head(cursor),
            kind => types.by_id(kind).filter(|kind| kind.is_event).is_some_and(|kind| {
                types.skip(&mut cursor, kind).is_some() && (!must_fill || cursor.at == self.end)
            }),
        }
    }

    /// After its time, duration and link, a checkpoint has a few flags and a few pools.
    fn has_plausible_head(&self, mut cursor: Cursor) -> bool {
        let numbers = [(); 5].map(|()| cursor.long());
        match numbers {
            [Some(_), Some(_), Some(link), Some(flags), Some(pools)] if self.kind == CHECKPOINT => {
                link as i64 <= 0 && flags < 16 && pools < 256
            }
            [Some(1..), Some(0), Some(_), Some(20..), Some(3..=5)] => self.kind == METADATA,
            _ => false,
        }
    }
}

/// Returns the first offset from `from` on where reading can resume. Each attempt spends some of the `budget`, which
/// bounds the work.
fn resync(bytes: &[u8], types: &Types, from: usize, budget: &mut usize) -> usize {
    let mut is_resync_point = |start: usize| {
        let mut end = start;
        for _ in 0..RESYNC_RECORDS {
            let Some(record) = Record::at(bytes, end).filter(|record| record.end <= bytes.len()) else {
                break;
            };
            if record.kind > CHECKPOINT && types.by_id(record.kind).is_some() {
                *budget = budget.saturating_sub(record.end - record.start);
            }
            if *budget == 0 || !record.holds_its_fields(bytes, types, true) {
                return false;
            }
            end = record.end;
            if end == bytes.len() {
                return true;
            }
        }
        Record::all(bytes, start..end).count() == RESYNC_RECORDS
    };
    (from..bytes.len()).find(|&start| bytes[start] != 0 && is_resync_point(start)).unwrap_or(bytes.len())
}

/// Returns the byte ranges that hold intact records. The bytes between the ranges are damaged.
pub(super) fn find_intact_ranges(bytes: &[u8], types: &Types) -> Vec<Range<usize>> {
    let (mut intact_ranges, mut start, mut budget) = (Vec::new(), header::LEN, 32 * bytes.len());
    while start < bytes.len() {
        let whole = Record::all(bytes, start..bytes.len())
            .take_while(|record| record.holds_its_fields(bytes, types, false));
        let last = whole.last();
        let mut end = last.as_ref().map_or(start, |record| record.end);
        // A run of zeroes that begins inside an event can leave the event looking intact.
        if bytes
            .get(end.saturating_sub(1)..end + 8)
            .is_some_and(|around| around.iter().all(|&byte| byte == 0))
        {
            end = last.filter(|record| record.kind > CHECKPOINT).map_or(end, |record| record.start);
        }
        intact_ranges.push(start..end);
        start = if end < bytes.len() { resync(bytes, types, end + 1, &mut budget) } else { end };
    }
    intact_ranges
}
