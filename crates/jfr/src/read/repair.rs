//! Rewrites the intact parts of a chunk as a finished chunk that the JDK can read.

use foldhash::HashSet;

use super::header;
use super::records::{CHECKPOINT, METADATA};
use super::{Chunk, Object, Value};
use crate::Encoder;

/// The JDK's tools fail on a frame whose method is missing, or on a method without its class or name. Each of these
/// types refers only to the types before it.
const REQUIRED_TYPES: [&str; 4] = ["Symbol", "Class", "Method", "StackTrace"];

type Kept = HashSet<(usize, u64)>;

impl Chunk {
    fn refers_to_lost(&self, object: Object, kept: &Kept) -> bool {
        object.field_cursors().zip(object.fields()).any(|((field, mut cursor), (_, value))| match value {
            _ if field.is_pooled => {
                let is_needed =
                    !field.is_array && REQUIRED_TYPES.contains(&self.types.all[field.kind].short_name());
                is_needed && cursor.long().is_some_and(|key| key != 0 && !kept.contains(&(field.kind, key)))
            }
            Value::Array(array) => {
                array.iter().filter_map(Value::object).any(|element| self.refers_to_lost(element, kept))
            }
            _ => false,
        })
    }

    /// Returns the constants of the required types whose references are all intact.
    fn complete_constants(&self) -> Kept {
        let mut kept = Kept::default();
        for kind in REQUIRED_TYPES
            .iter()
            .flat_map(|name| self.types().iter().filter(move |kind| kind.short_name() == *name))
        {
            for (key, _, value) in self.constants(kind) {
                if self.is_whole || value.object().is_none_or(|object| !self.refers_to_lost(object, &kept)) {
                    kept.insert((kind.index, key));
                }
            }
        }
        kept
    }

    fn write_constants(&self, out: &mut Encoder) {
        let kept = self.complete_constants();
        let pools = self.types().iter().map(|kind| {
            let mut seen = HashSet::default();
            let is_kept =
                |key| !REQUIRED_TYPES.contains(&kind.short_name()) || kept.contains(&(kind.index, key));
            (
                kind,
                self.constants(kind)
                    .filter(|&(key, ..)| is_kept(key) && seen.insert(key))
                    .map(|(key, bytes, _)| (key, bytes))
                    .collect(),
            )
        });
        // The JDK refuses an empty pool.
        let pools: Vec<(_, Vec<_>)> =
            pools.filter(|(_, entries): &(_, Vec<_>)| !entries.is_empty()).collect();
        out.sized(|event| {
            event
                .long(CHECKPOINT)
                .long(self.header.start_ticks as u64)
                .long(0)
                .long(0)
                .boolean(true)
                .long(pools.len() as u64);
            for (kind, entries) in pools {
                event.long(kind.id).long(entries.len() as u64);
                entries.into_iter().for_each(|(key, bytes)| event.long(key).0.extend(bytes));
            }
        });
    }

    pub fn repaired(&self) -> Vec<u8> {
        let mut out = Encoder(self.bytes[..header::LEN].to_vec());
        // The JDK parses metadata anew only when its id changes.
        out.sized(|event| {
            event.long(METADATA).long(self.header.start_ticks as u64).long(0).long(self.header.start as u64);
            event.0.extend(self.types.description());
        });
        let checkpoint = out.0.len();
        self.write_constants(&mut out);
        for record in self.records().filter(|record| record.kind > CHECKPOINT) {
            out.0.extend(&self.bytes[record.start..record.end]);
        }
        let last_event = self.events().filter_map(|event| event.fields.time("startTime")).max().unwrap_or(0);
        let reach = last_event.saturating_sub(self.header.start).max(0);
        let duration = if self.is_whole { self.header.duration } else { self.header.duration.max(reach) };
        for (at, number) in [(8, out.0.len()), (16, checkpoint), (24, header::LEN), (40, duration as usize)] {
            out.0[at..at + 8].copy_from_slice(&(number as u64).to_be_bytes());
        }
        out.0[64] = 0;
        out.0
    }
}
