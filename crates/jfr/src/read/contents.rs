//! Iterates over the events and the constants of a chunk.

use super::chunk::Chunk;
use super::cursor::Cursor;
use super::records::CHECKPOINT;
use super::types::ValueType;
use super::value::{Object, Value};

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub fields: Object<'a>,
    /// The event's size in the file, in bytes.
    pub size: usize,
}

impl Chunk {
    /// The events in the order of the file, which is not the order of time.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.records().filter(|record| record.kind > CHECKPOINT).filter_map(|record| {
            let fields = Object { chunk: self, kind: self.types.by_id(record.kind)?, at: record.body };
            Some(Event { fields, size: record.end - record.start })
        })
    }

    /// Each constant of a type, with its key and its bytes.
    pub fn constants<'a>(&'a self, kind: &'a ValueType) -> impl Iterator<Item = (u64, &'a [u8], Value<'a>)> {
        self.pool(kind).entries.iter().map(move |(key, place)| {
            let place = place.start as usize..place.end as usize;
            (
                *key,
                &self.bytes[place.clone()],
                self.value(&mut Cursor::new(&self.bytes, place.start), kind, true).unwrap_or(Value::Null),
            )
        })
    }
}
