//! Indexes the constants of a chunk, which are decoded only on demand.

use std::ops::Range;

use super::cursor::Cursor;
use super::key_map::KeyMap;
use super::types::Types;

/// No constant has this many zero bytes in a row, but a disk block that was lost in a crash does.
const LOST_BLOCK: [u8; 256] = [0; 256];

/// The constants of one type.
#[derive(Default)]
pub struct Pool {
    /// Each key, and where its value is in the chunk, in the order of the file.
    pub(super) entries: Vec<(u64, Range<u32>)>,
    by_key: KeyMap<u32>,
    /// The size of the pool in bytes, including the keys.
    pub bytes: u64,
}

impl Pool {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(super) fn offset_of(&self, key: u64) -> Option<usize> {
        self.by_key.get(key).map(|at| at as usize)
    }
}

struct Entry {
    kind: usize,
    key: u64,
    start: u32,
    value: Range<u32>,
}

fn read_entries(cursor: &mut Cursor, types: &Types, entries: &mut Vec<Entry>) -> Option<()> {
    // Skip the checkpoint's time, duration, link and flags.
    (0..3).try_for_each(|_| cursor.long().map(drop)).and_then(|()| cursor.byte())?;
    for _ in 0..cursor.long()? {
        let kind = types.by_id(cursor.long()?)?;
        for _ in 0..cursor.long()? {
            let (start, key, value) = (cursor.at as u32, cursor.long()?, cursor.at as u32);
            types.skip(cursor, kind)?;
            entries.push(Entry { kind: kind.index, key, start, value: value..cursor.at as u32 });
        }
    }
    Some(())
}

/// Finds the start of the first lost block that touches `body`. The block may reach far beyond it.
fn find_lost_block(bytes: &[u8], body: Range<usize>) -> Option<usize> {
    let searched = bytes.get(body.start..bytes.len().min(body.end + LOST_BLOCK.len() - 1))?;
    memchr::memmem::find(searched, &LOST_BLOCK).map(|at| body.start + at)
}

/// Adds the constants of the checkpoint whose fields are at `body`, which may reach past the end of `bytes`.
/// The error is where its damage begins; what lies before that has been added.
pub(super) fn add_checkpoint(
    pools: &mut [Pool],
    bytes: &[u8],
    body: Range<usize>,
    types: &Types,
) -> Result<(), usize> {
    let there = body.start..body.end.min(bytes.len());
    let lost = find_lost_block(bytes, there.clone());
    let read = |end: usize| {
        let (mut cursor, mut entries) = (Cursor::new(&bytes[..end], body.start), Vec::new());
        let is_whole = read_entries(&mut cursor, types, &mut entries).is_some() && cursor.at == body.end;
        // A lost block reads as constants that all have the key 0.
        (
            is_whole
                && !entries
                    .windows(8)
                    .any(|run| run.iter().all(|entry| entry.key == 0 && entry.kind == run[0].kind)),
            entries,
        )
    };
    let (entries, outcome) = match (read(there.end), lost) {
        // A block that begins in the last constant can leave the checkpoint looking whole.
        ((true, entries), _) if lost.is_none_or(|_| bytes.get(body.end) != Some(&0)) => (entries, Ok(())),
        (_, Some(lost)) => (read(lost).1, Err(lost)),
        ((_, entries), None) if there != body => (entries, Err(there.end)),
        // It is unknown which of the entries are right, so none is kept.
        _ => (Vec::new(), Err(body.start)),
    };
    for Entry { kind, key, start, value } in entries {
        let pool = &mut pools[kind];
        pool.bytes += u64::from(value.end - start);
        pool.by_key.add(key, value.start);
        pool.entries.push((key, value));
    }
    outcome
}
