//! One chunk in memory, with an index of its constants.

use std::ops::Range;
use std::sync::Arc;

use super::error::Flaw;
use super::header::{self, Header};
use super::pools::{self, Pool};
use super::records::{self, CHECKPOINT, METADATA, Record};
use super::types::{Types, ValueType};

/// At most this many metadata events are tried before the reader falls back on the previous chunk's types.
const MAX_METADATA_ATTEMPTS: usize = 4;

pub struct Chunk {
    pub header: Header,
    /// Whether the chunk is complete and undamaged.
    pub is_whole: bool,
    pub(super) bytes: Vec<u8>,
    pub(super) types: Arc<Types>,
    pub(super) intact_ranges: Vec<Range<usize>>,
    pub(super) pools: Vec<Pool>,
}

/// Each metadata event holds all types of those before it, so the last one that can be read is the best.
fn find_types(header: &Header, bytes: &[u8], earlier: Option<&Arc<Types>>) -> Option<Arc<Types>> {
    let parse = |record: Record| {
        let record = bytes.get(record.after_size..record.end).filter(|_| record.kind == METADATA)?;
        earlier
            .filter(|types| types.match_record(record))
            .cloned()
            .or_else(|| Types::parse(record).map(Arc::new))
    };
    let by_header = || Record::at(bytes, header.metadata as usize).and_then(parse);
    let by_scan = || {
        let all: Vec<_> =
            Record::all(bytes, header::LEN..bytes.len()).filter(|record| record.kind == METADATA).collect();
        all.into_iter().rev().take(MAX_METADATA_ATTEMPTS).find_map(parse)
    };
    if header.size == bytes.len() as u64 {
        by_header().or_else(by_scan)
    } else {
        by_scan().or_else(by_header)
    }
}

impl Chunk {
    pub(super) fn index(
        header: Header,
        bytes: Vec<u8>,
        earlier: Option<&Arc<Types>>,
        flaws: &mut Vec<Flaw>,
    ) -> Option<Self> {
        let (known_flaws, len) = (flaws.len(), bytes.len());
        let offset = |at: usize| header.offset + at as u64;
        let damage =
            |Range { start, end }| Flaw::Damaged { offset: offset(start), len: (end - start) as u64 };
        let is_cut = header.size > len as u64 || !header.is_finished;
        let Some(types) = find_types(&header, &bytes, earlier).or(earlier.cloned()) else {
            flaws.extend(
                is_cut.then_some(Flaw::Cut(offset(len))).into_iter().chain([Flaw::NoMetadata(header.offset)]),
            );
            return None;
        };
        let intact_ranges = records::find_intact_ranges(&bytes, &types);
        let mut pools: Vec<Pool> = types.all.iter().map(|_| Pool::default()).collect();
        let mut has_cut_record = false;
        for (index, intact) in intact_ranges.iter().enumerate() {
            for record in Record::all(&bytes, intact.clone()).filter(|record| record.kind == CHECKPOINT) {
                let outcome = pools::add_checkpoint(&mut pools, &bytes, record.body..record.end, &types);
                flaws.extend(outcome.err().map(|start| damage(start..record.end)));
            }
            let gap = intact.end..intact_ranges.get(index + 1).map_or(len, |next| next.start);
            match Record::at(&bytes, gap.start) {
                _ if gap.is_empty() => {}
                Some(record) if gap.end == len && record.end > len => {
                    has_cut_record = true;
                    if record.kind == CHECKPOINT {
                        _ = pools::add_checkpoint(&mut pools, &bytes, record.body..record.end, &types);
                    }
                }
                None if is_cut && gap.end == len && gap.len() < 16 => {}
                _ => flaws.push(damage(gap)),
            }
        }
        flaws.extend((is_cut || has_cut_record).then_some(Flaw::Cut(offset(len))));
        Some(Self { header, is_whole: flaws.len() == known_flaws, bytes, types, intact_ranges, pools })
    }

    /// The chunk's size in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn types(&self) -> &[ValueType] {
        &self.types.all
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Record> {
        self.intact_ranges.iter().flat_map(|intact| Record::all(&self.bytes, intact.clone()))
    }

    pub fn pool(&self, kind: &ValueType) -> &Pool {
        &self.pools[kind.index]
    }
}
