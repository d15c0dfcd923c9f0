//! Values, which are decoded on demand. A missing value is [`Value::Null`].

use std::borrow::Cow;

use super::Chunk;
use super::cursor::{Cursor, Text};
use super::types::{Encoding, FieldType, TimeUnit, ValueType};

/// At most this many simple types are unwrapped from around one value.
const MAX_WRAPPERS: usize = 8;

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    Object(Object<'a>),
    Array(Array<'a>),
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub(super) chunk: &'a Chunk,
    pub kind: &'a ValueType,
    pub(super) at: usize,
}

#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub(super) chunk: &'a Chunk,
    pub(super) field: &'a FieldType,
    pub len: usize,
    pub(super) at: usize,
}

impl Chunk {
    /// Decodes a value. A string may be the key of a pooled string, unless the value `is_constant` itself.
    pub(super) fn value<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        kind: &'a ValueType,
        is_constant: bool,
    ) -> Option<Value<'a>> {
        Some(match kind.encoding {
            Encoding::Boolean => Value::Boolean(cursor.byte()? != 0),
            Encoding::Byte => Value::Integer((cursor.byte()? as i8).into()),
            Encoding::Short => Value::Integer((cursor.long()? as i16).into()),
            Encoding::Int => Value::Integer((cursor.long()? as i32).into()),
            Encoding::Long => Value::Integer(cursor.long()? as i64),
            Encoding::Char => Value::Text(String::from_utf16_lossy(&[cursor.long()? as u16]).into()),
            Encoding::Float => Value::Float(f32::from_be_bytes(*cursor.take(4)?.first_chunk()?).into()),
            Encoding::Double => Value::Float(f64::from_be_bytes(*cursor.take(8)?.first_chunk()?)),
            Encoding::Text => match cursor.text()? {
                Text::Plain(text) => Value::Text(text),
                Text::Pooled(key) if !is_constant => self.lookup(self.types.string?, key),
                Text::Pooled(_) | Text::Null => Value::Null,
            },
            Encoding::Fields => Value::Object(Object { chunk: self, kind, at: cursor.at }),
        })
    }

    fn lookup(&self, kind: usize, key: u64) -> Value<'_> {
        let locate = self.pools[kind].offset_of(key);
        locate
            .and_then(|at| self.value(&mut Cursor::new(&self.bytes, at), &self.types.all[kind], true))
            .unwrap_or(Value::Null)
    }

    /// The constant that a field refers to with `key`.
    pub fn constant(&self, field: &FieldType, key: u64) -> Value<'_> {
        self.lookup(field.kind, key)
    }

    /// A field's value, or one element of it.
    fn element<'a>(&'a self, mut cursor: Cursor<'a>, field: &FieldType) -> Option<Value<'a>> {
        if field.is_pooled {
            return Some(self.constant(field, cursor.long()?));
        }
        let kind = &self.types.all[field.kind];
        Some(match (self.value(&mut cursor, kind, false)?, kind.encoding) {
            (Value::Integer(value), Encoding::Byte) if field.is_unsigned => {
                Value::Integer((value as u8).into())
            }
            (Value::Integer(value), Encoding::Short) if field.is_unsigned => {
                Value::Integer((value as u16).into())
            }
            (Value::Integer(value), Encoding::Int) if field.is_unsigned => {
                Value::Integer((value as u32).into())
            }
            (value, _) => value,
        })
    }

    fn field<'a>(&'a self, mut cursor: Cursor<'a>, field: &'a FieldType) -> Value<'a> {
        let value = match field.is_array {
            true => cursor.count().map(|len| Value::Array(Array { chunk: self, field, len, at: cursor.at })),
            false => self.element(cursor, field),
        };
        value.unwrap_or(Value::Null)
    }
}

impl<'a> Value<'a> {
    /// Unwraps simple types, which stand for their only field.
    pub fn unwrapped(mut self) -> Self {
        for _ in 0..MAX_WRAPPERS {
            match self {
                Self::Object(object) if object.kind.is_simple => self = object.first(),
                _ => break,
            }
        }
        self
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.unwrapped() {
            Self::Text(text) => Some(text),
            // Some producers do not mark symbols and names as simple.
            Self::Object(object) if object.kind.fields.len() == 1 => match object.first() {
                Self::Text(text) => Some(text),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn integer(self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(value) } else { None }
    }

    pub fn object(self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }
}

impl<'a> Object<'a> {
    pub(super) fn field_cursors(self) -> impl Iterator<Item = (&'a FieldType, Cursor<'a>)> {
        let mut cursor = Cursor::new(&self.chunk.bytes, self.at);
        let mut earlier = None;
        self.kind.fields.iter().map_while(move |field| {
            earlier
                .replace(field)
                .map_or(Some(()), |earlier| self.chunk.types.skip_field(&mut cursor, earlier))?;
            Some((field, cursor))
        })
    }

    /// Finds a field by name. This function and its callers are inlined, so that the name is compared as a constant.
    #[inline(always)]
    fn locate(self, name: &str) -> Option<(&'a FieldType, Cursor<'a>)> {
        self.locate_at(self.kind.position(name)?)
    }

    fn locate_at(self, position: usize) -> Option<(&'a FieldType, Cursor<'a>)> {
        let (mut cursor, fields) = (Cursor::new(&self.chunk.bytes, self.at), &self.kind.fields);
        fields[..position].iter().try_for_each(|field| self.chunk.types.skip_field(&mut cursor, field))?;
        Some((&fields[position], cursor))
    }

    /// The value of the object's first field.
    fn first(self) -> Value<'a> {
        self.chunk.field(Cursor::new(&self.chunk.bytes, self.at), &self.kind.fields[0])
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a FieldType, Value<'a>)> {
        self.field_cursors().map(move |(field, cursor)| (field, self.chunk.field(cursor, field)))
    }

    #[inline(always)]
    pub fn get(self, name: &str) -> Value<'a> {
        self.locate(name).map_or(Value::Null, |(field, cursor)| self.chunk.field(cursor, field))
    }

    /// A number that identifies the object within its chunk. A constant has the same identity wherever it is referred
    /// to.
    pub fn identity(self) -> u32 {
        self.at as u32
    }

    /// The key by which a field refers to a constant.
    #[inline(always)]
    pub fn key(self, name: &str) -> Option<u64> {
        self.locate(name).filter(|(field, _)| field.is_pooled && !field.is_array)?.1.long()
    }

    #[inline(always)]
    pub fn text(self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name).text()
    }

    #[inline(always)]
    pub fn integer(self, name: &str) -> Option<i64> {
        self.get(name).integer()
    }

    /// A timestamp field, in nanoseconds since 1970.
    #[inline(always)]
    pub fn time(self, name: &str) -> Option<i64> {
        let (field, cursor) = self.locate(name)?;
        let value = self.chunk.field(cursor, field).integer().filter(|&value| value != i64::MIN)?;
        Some(match field.timestamp {
            Some(TimeUnit::Nanoseconds(unit)) => value.saturating_mul(unit),
            _ => self.chunk.header.time(value),
        })
    }

    /// A timespan field, in nanoseconds.
    #[inline(always)]
    pub fn span(self, name: &str) -> Option<i64> {
        let (field, cursor) = self.locate(name)?;
        let value = self.chunk.field(cursor, field).integer().filter(|&value| value != i64::MIN)?;
        Some(match field.timespan {
            Some(TimeUnit::Nanoseconds(unit)) => value.saturating_mul(unit),
            _ => self.chunk.header.nanos(value),
        })
    }
}

impl<'a> Array<'a> {
    pub fn element_type(self) -> &'a ValueType {
        &self.chunk.types.all[self.field.kind]
    }

    pub fn iter(self) -> impl Iterator<Item = Value<'a>> {
        let mut cursor = Cursor::new(&self.chunk.bytes, self.at);
        (0..self.len).map_while(move |_| {
            let value = self.chunk.element(cursor, self.field)?;
            if self.field.is_pooled {
                cursor.long().map(drop)
            } else {
                self.chunk.types.skip(&mut cursor, self.element_type())
            }?;
            Some(value)
        })
    }
}
