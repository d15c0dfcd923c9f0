//! Parses a dump's header and records.

use std::ops::Range;

use crate::cursor::Cursor;
use crate::error::{Error, Flaw};
use crate::record::{ClassDump, Field, Frame, Id, Object, ObjectType, Record, RootKind, ValueType, number};
use crate::source::Source;

/// A dump starts with this, and then has the last digit of its version and a zero byte.
pub const MAGIC: &[u8] = b"JAVA PROFILE 1.0.";

const TEXT: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const FRAME: u8 = 0x04;
const TRACE: u8 = 0x05;
/// The whole heap in one record, which JDK 8 writes for a small heap.
const HEAP: u8 = 0x0c;
const HEAP_SEGMENT: u8 = 0x1c;
const HEAP_END: u8 = 0x2c;
/// The tags of the profiling records of the old `hprof` agent lie between 3 and this.
const LAST_PROFILING_TAG: u8 = 0x0e;

/// Bulk data is handed over in pieces of this size, which is a multiple of every value's size.
const PIECE_BYTES: u64 = 64 << 10;

/// A place between two records.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub offset: u64,
    pub id_size: u32,
    /// The end of the heap segment that was entered last.
    segment_end: u64,
    /// Whether the heap ends with that segment.
    is_last_segment: bool,
}

pub struct Reader<'a> {
    cursor: Cursor<'a>,
    /// Where the record that is being read starts.
    start: Position,
}

impl<'a> Reader<'a> {
    /// Reads the header. Returns the reader, and the time of the dump in milliseconds since 1970.
    pub fn open(source: &'a dyn Source) -> Result<(Self, u64), Error> {
        let mut cursor = Cursor::new(source, 0)?;
        if cursor.size < MAGIC.len() as u64 || cursor.take(MAGIC.len())? != MAGIC {
            return Err(Error::NotHprof);
        }
        match cursor.take(2)? {
            b"1\0" | b"2\0" => {}
            b"3\0" => return Err(Error::Android),
            _ => return Err(Error::NotHprof),
        }
        let (id_size, millis) = (cursor.u32()?, cursor.number(8)?);
        if id_size != 4 && id_size != 8 {
            return Err(Error::IdSize(id_size));
        }
        let start = Position { offset: cursor.offset, id_size, segment_end: 0, is_last_segment: false };
        Ok((Self { cursor, start }, millis))
    }

    pub fn resume(source: &'a dyn Source, position: Position) -> Result<Self, Error> {
        Ok(Self { cursor: Cursor::new(source, position.offset)?, start: position })
    }

    /// The place after the last record that was returned.
    #[inline]
    pub fn position(&self) -> Position {
        Position { offset: self.cursor.offset, ..self.start }
    }

    /// Returns the bytes of a small range, such as a text or an instance's data.
    #[inline]
    pub fn bytes(&mut self, range: &Range<u64>) -> Result<&[u8], Error> {
        self.cursor.peek(range.start, (range.end - range.start) as usize)
    }

    /// Calls `each` with the consecutive pieces of an array's data.
    #[inline]
    pub fn for_each_piece(&mut self, range: &Range<u64>, mut each: impl FnMut(&[u8])) -> Result<(), Error> {
        for start in range.clone().step_by(PIECE_BYTES as usize) {
            each(self.bytes(&(start..range.end.min(start + PIECE_BYTES)))?);
        }
        Ok(())
    }

    /// The error for the record that was read last.
    pub fn damaged(&self, what: &'static str) -> Error {
        Flaw::Damaged(self.start.offset, what).into()
    }

    /// Returns the next record, or `None` at the end of the heap.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record>, Error> {
        loop {
            self.start.offset = self.cursor.offset;
            if self.cursor.offset < self.start.segment_end {
                let record = self.heap_record()?;
                if self.cursor.offset > self.start.segment_end {
                    return Err(self.damaged("a record runs past the end of its segment"));
                }
                return Ok(Some(record));
            } else if self.start.is_last_segment {
                return Ok(None);
            } else if let Some(record) = self.top_level_record()? {
                return Ok(Some(record));
            }
        }
    }

    fn id(&mut self) -> Result<Id, Error> {
        self.cursor.number(self.start.id_size)
    }

    /// Returns `None` for a record that is skipped, and for the start or the end of a heap segment.
    fn top_level_record(&mut self) -> Result<Option<Record>, Error> {
        let (tag, _time, length) =
            (self.cursor.number(1)? as u8, self.cursor.u32()?, u64::from(self.cursor.u32()?));
        let (end, id_size) = (self.cursor.offset + length, u64::from(self.start.id_size));
        let record = match tag {
            HEAP | HEAP_SEGMENT => {
                // Older JDKs write a segment's length after its contents, so one that died in between leaves 0.
                let is_unfinished =
                    length == 0 && !matches!(self.cursor.peek(end, 1)?, [HEAP_SEGMENT | HEAP_END]);
                self.start.segment_end = if is_unfinished { u64::MAX } else { end };
                self.start.is_last_segment = tag == HEAP;
                return Ok(None);
            }
            HEAP_END => {
                self.start.is_last_segment = true;
                return Ok(None);
            }
            TEXT if (id_size..=id_size + u64::from(u16::MAX)).contains(&length) => {
                Some(Record::Text(self.id()?, self.cursor.offset..end))
            }
            LOAD_CLASS if length == 8 + 2 * id_size => {
                let (serial, id, _trace, name) =
                    (self.cursor.u32()?, self.id()?, self.cursor.u32()?, self.id()?);
                Some(Record::LoadClass { serial, id, name })
            }
            FRAME if length == 8 + 4 * id_size => {
                let (id, method, _signature, _file) = (self.id()?, self.id()?, self.id()?, self.id()?);
                Some(Record::Frame(
                    id,
                    Frame { method, class: self.cursor.u32()?, line: self.cursor.u32()? as i32 },
                ))
            }
            TRACE if length >= 12 => {
                let (serial, _thread, _depth) = (self.cursor.u32()?, self.cursor.u32()?, self.cursor.u32()?);
                let frames = (0..(length - 12) / id_size).map(|_| self.id()).collect::<Result<_, _>>()?;
                Some(Record::Trace(serial, frames))
            }
            TEXT | LOAD_CLASS | FRAME | TRACE => return Err(self.damaged("a record has the wrong length")),
            3..=LAST_PROFILING_TAG => None,
            _ => return Err(self.damaged("a record has an unknown tag")),
        };
        self.cursor.skip(end - self.cursor.offset)?;
        Ok(record)
    }

    #[inline]
    fn heap_record(&mut self) -> Result<Record, Error> {
        let size = self.start.id_size as usize;
        // An object's header is taken in one piece, because there are so many. It starts with an id and a stack trace.
        let (id, object_type, length, element_size) = match self.cursor.take(1)?[0] {
            0x21 => {
                let (id, rest) = self.cursor.take(2 * size + 8)?.split_at(size);
                (number(id), ObjectType::Instance(number(&rest[4..4 + size])), number(&rest[4 + size..]), 1)
            }
            0x22 => {
                let (id, rest) = self.cursor.take(2 * size + 8)?.split_at(size);
                (number(id), ObjectType::ObjectArray(number(&rest[8..])), number(&rest[4..8]), size as u32)
            }
            0x23 => {
                let (id, rest) = self.cursor.take(size + 9)?.split_at(size);
                let (id, length, tag) = (number(id), number(&rest[4..8]), rest[8]);
                let element = ValueType::of_tag(tag).filter(|&element| element != ValueType::Reference);
                let element = element.ok_or_else(|| self.damaged("an array has an unknown type"))?;
                (id, ObjectType::PrimitiveArray(element), length, element.size(0))
            }
            0x20 => return Ok(Record::Class(Box::new(self.class()?))),
            tag => return self.root(tag),
        };
        let data = self.cursor.skip(length * u64::from(element_size))?;
        Ok(Record::Object(Object { id, object_type, length: length as u32, data }))
    }

    fn root(&mut self, tag: u8) -> Result<Record, Error> {
        if !matches!(tag, 0x01..=0x08 | 0xff) {
            return Err(self.damaged("a heap record has an unknown tag"));
        }
        let object = self.id()?;
        let kind = match tag {
            0x01 => self.id().map(|_handle| RootKind::JniGlobal)?,
            0x02 | 0x03 => {
                let (thread, frame) = (self.cursor.u32()?, self.cursor.u32()?);
                RootKind::Local { thread, frame: Some(frame).filter(|&frame| frame != u32::MAX) }
            }
            0x04 | 0x06 => RootKind::Local { thread: self.cursor.u32()?, frame: None },
            0x05 => RootKind::StickyClass,
            0x07 => RootKind::Monitor,
            0x08 => RootKind::Thread { thread: self.cursor.u32()?, trace: self.cursor.u32()? },
            _ => RootKind::Unknown,
        };
        Ok(Record::Root(object, kind))
    }

    fn value_type(&mut self) -> Result<ValueType, Error> {
        ValueType::of_tag(self.cursor.number(1)? as u8)
            .ok_or_else(|| self.damaged("a field has an unknown type"))
    }

    fn field(&mut self) -> Result<Field, Error> {
        Ok(Field { name: self.id()?, value_type: self.value_type()? })
    }

    fn class(&mut self) -> Result<ClassDump, Error> {
        let (id, _trace, id_size) = (self.id()?, self.cursor.u32()?, self.start.id_size);
        let (superclass, loader, signers, protection_domain) =
            (self.id()?, self.id()?, self.id()?, self.id()?);
        // Two reserved ids and the size of an instance's data follow, and then the constant pool.
        self.cursor.skip(2 * u64::from(id_size) + 4)?;
        for _ in 0..self.cursor.number(2)? {
            let (_index, value_type) = (self.cursor.number(2)?, self.value_type()?);
            self.cursor.skip(value_type.size(id_size).into())?;
        }
        let mut statics = Vec::new();
        for _ in 0..self.cursor.number(2)? {
            let field = self.field()?;
            statics.push((field, self.cursor.number(field.value_type.size(id_size))?));
        }
        let fields = (0..self.cursor.number(2)?).map(|_| self.field()).collect::<Result<_, _>>()?;
        Ok(ClassDump { id, superclass, loader, signers, protection_domain, statics, fields })
    }
}
