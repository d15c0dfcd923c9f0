//! Parses the types that a chunk's metadata declares, and skips over values of those types.

use std::borrow::Cow;

use foldhash::HashMap;

use super::cursor::{Cursor, Text};

/// The JDK's metadata is five elements deep, and its values hold others two deep.
const MAX_NESTING: usize = 16;
/// The JDK's metadata has about 20,000 elements.
const MAX_ELEMENTS: usize = 1 << 21;
const MAX_FIELDS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Text,
    Fields,
}

/// The unit of a timestamp or a timespan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Ticks,
    Nanoseconds(i64),
}

#[derive(Debug)]
pub struct FieldType {
    pub name: String,
    /// An index into the chunk's types.
    pub(super) kind: usize,
    pub is_pooled: bool,
    pub(super) is_array: bool,
    /// Whether the field is a single compressed integer: a number, or the key of a constant.
    pub(super) is_number: bool,
    pub(super) is_unsigned: bool,
    pub timestamp: Option<TimeUnit>,
    pub timespan: Option<TimeUnit>,
}

#[derive(Debug)]
pub struct ValueType {
    pub id: u64,
    /// The type's index among the chunk's types.
    pub index: usize,
    pub name: String,
    pub fields: Vec<FieldType>,
    pub is_event: bool,
    /// Whether the type is a wrapper that stands for its only field.
    pub is_simple: bool,
    pub(super) encoding: Encoding,
}

impl ValueType {
    /// The type's name without its package, which differs between producers.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    #[inline(always)]
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|candidate| candidate.name == field)
    }
}

pub(super) struct Types {
    pub all: Vec<ValueType>,
    by_id: HashMap<u64, usize>,
    pub string: Option<usize>,
    /// The metadata event that declared the types, without its size field.
    record: Vec<u8>,
    /// The offset of the string table in `record`.
    body: usize,
}

struct Element<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    children: Vec<Self>,
}

impl<'a> Element<'a> {
    fn read(cursor: &mut Cursor, strings: &'a [Cow<str>], depth: usize, left: &mut usize) -> Option<Self> {
        (depth < MAX_NESTING).then_some(())?;
        let string = |cursor: &mut Cursor| strings.get(cursor.long()? as usize).map(|text| &**text);
        let (name, count) = (string(cursor)?, cursor.count()?);
        *left = left.checked_sub(1 + count)?;
        let attributes = (0..count).map(|_| string(cursor).zip(string(cursor))).collect::<Option<_>>()?;
        let children = (0..cursor.count()?)
            .map(|_| Self::read(cursor, strings, depth + 1, left))
            .collect::<Option<_>>()?;
        Some(Self { name, attributes, children })
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse::<i64>().ok().map(|number| number as u64)
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

fn encoding_of(name: &str) -> Encoding {
    match name {
        "boolean" => Encoding::Boolean,
        "byte" => Encoding::Byte,
        "char" => Encoding::Char,
        "short" => Encoding::Short,
        "int" => Encoding::Int,
        "long" => Encoding::Long,
        "float" => Encoding::Float,
        "double" => Encoding::Double,
        "java.lang.String" => Encoding::Text,
        _ => Encoding::Fields,
    }
}

fn time_unit(name: &str) -> TimeUnit {
    match name {
        "TICKS" => TimeUnit::Ticks,
        "MICROSECONDS" => TimeUnit::Nanoseconds(1000),
        "MILLISECONDS" | "MILLISECONDS_SINCE_EPOCH" => TimeUnit::Nanoseconds(1_000_000),
        "SECONDS" => TimeUnit::Nanoseconds(1_000_000_000),
        _ => TimeUnit::Nanoseconds(1),
    }
}

/// Returns an element's name. A name of over 1 KiB is refused, because every field that shares it would get a copy.
fn name_of(element: &Element) -> Option<String> {
    element.get("name").filter(|name| name.len() <= 1024).map(String::from)
}

fn field(element: &Element, classes: &[&Element], by_id: &HashMap<u64, usize>) -> Option<FieldType> {
    let class_of = |element: &Element| by_id.get(&element.number("class")?).copied();
    let annotation = |name: &str| {
        let is_match = |annotation: &&Element| {
            class_of(annotation).and_then(|class| classes[class].get("name")?.strip_prefix("jdk.jfr."))
                == Some(name)
        };
        element.all("annotation").find(is_match).map(|annotation| annotation.get("value").unwrap_or_default())
    };
    let (kind, is_pooled) = (class_of(element)?, element.get("constantPool") == Some("true"));
    let is_array = element.number("dimension").is_some_and(|dimension| dimension > 0);
    let is_integer = matches!(
        encoding_of(classes[kind].get("name")?),
        Encoding::Char | Encoding::Short | Encoding::Int | Encoding::Long
    );
    Some(FieldType {
        name: name_of(element)?,
        kind,
        is_pooled,
        is_array,
        is_number: !is_array && (is_pooled || is_integer),
        is_unsigned: annotation("Unsigned").is_some(),
        timestamp: annotation("Timestamp").map(time_unit),
        timespan: annotation("Timespan").map(time_unit),
    })
}

impl Types {
    /// Where the strings start in a metadata event that lacks its size: after its type, time, duration and id.
    fn body_of(record: &[u8]) -> Option<usize> {
        let mut cursor = Cursor::new(record, 0);
        (0..4).try_for_each(|_| cursor.long().map(drop)).map(|()| cursor.at)
    }

    /// The bytes of the metadata event that follow its id.
    pub fn description(&self) -> &[u8] {
        &self.record[self.body..]
    }

    pub fn match_record(&self, record: &[u8]) -> bool {
        Self::body_of(record).is_some_and(|body| &record[body..] == self.description())
    }

    pub fn parse(record: &[u8]) -> Option<Self> {
        let body = Self::body_of(record)?;
        let mut cursor = Cursor::new(record, body);
        let count = cursor.count().filter(|&count| count <= MAX_ELEMENTS)?;
        let strings = (0..count)
            .map(|_| cursor.text().map(|text| if let Text::Plain(text) = text { text } else { "".into() }));
        let strings: Vec<_> = strings.collect::<Option<_>>()?;
        let root = Element::read(&mut cursor, &strings, 0, &mut { MAX_ELEMENTS })?;
        (cursor.at == record.len()).then_some(())?;

        let classes: Vec<_> = root.all("metadata").flat_map(|metadata| metadata.all("class")).collect();
        let by_id = classes
            .iter()
            .enumerate()
            .map(|(index, class)| Some((class.number("id")?, index)))
            .collect::<Option<_>>()?;
        let value_type = |(index, class): (usize, &&Element)| {
            let fields: Vec<_> =
                class.all("field").map(|element| field(element, &classes, &by_id)).collect::<Option<_>>()?;
            let name = name_of(class).filter(|_| fields.len() <= MAX_FIELDS)?;
            Some(ValueType {
                id: class.number("id")?,
                index,
                is_event: class.get("superType") == Some("jdk.jfr.Event"),
                is_simple: class.get("simpleType") == Some("true") && fields.len() == 1,
                encoding: encoding_of(&name),
                name,
                fields,
            })
        };
        let all: Vec<_> = classes.iter().enumerate().map(value_type).collect::<Option<_>>()?;
        let string = all.iter().position(|kind| kind.encoding == Encoding::Text);
        Some(Self { all, by_id, string, record: record.into(), body }).filter(Self::are_bounded)
    }

    /// Whether no type contains itself and every value takes at least a byte. The work of reading is then bounded by
    /// the input's size.
    fn are_bounded(&self) -> bool {
        let inner = |kind: usize| {
            self.all[kind].fields.iter().filter(|field| !field.is_pooled).map(|field| field.kind)
        };
        let is_empty =
            |kind: usize| self.all[kind].encoding == Encoding::Fields && self.all[kind].fields.is_empty();
        let mut depths = vec![0; self.all.len()];
        for _ in 0..=MAX_NESTING {
            depths = (0..depths.len())
                .map(|kind| inner(kind).map(|inner| depths[inner] + 1).max().unwrap_or(0))
                .collect();
        }
        depths.iter().all(|&depth| depth < MAX_NESTING) && !(0..depths.len()).flat_map(inner).any(is_empty)
    }

    #[inline]
    pub fn by_id(&self, id: u64) -> Option<&ValueType> {
        self.by_id.get(&id).map(|&index| &self.all[index])
    }

    pub fn skip(&self, cursor: &mut Cursor, kind: &ValueType) -> Option<()> {
        match kind.encoding {
            Encoding::Boolean | Encoding::Byte => cursor.byte().map(drop),
            Encoding::Char | Encoding::Short | Encoding::Int | Encoding::Long => cursor.long().map(drop),
            Encoding::Float => cursor.take(4).map(drop),
            Encoding::Double => cursor.take(8).map(drop),
            Encoding::Text => cursor.skip_text(),
            Encoding::Fields => kind.fields.iter().try_for_each(|field| self.skip_field(cursor, field)),
        }
    }

    #[inline]
    pub fn skip_field(&self, cursor: &mut Cursor, field: &FieldType) -> Option<()> {
        if field.is_number {
            return cursor.long().map(drop);
        }
        let (count, kind) = (if field.is_array { cursor.count()? } else { 1 }, &self.all[field.kind]);
        if field.is_pooled {
            cursor.skip_longs(count)
        } else if kind.encoding == Encoding::Fields && kind.fields.iter().all(|field| field.is_number) {
            // This is the fast path for stack frames, which are most of a recording.
            cursor.skip_longs(count * kind.fields.len())
        } else {
            (0..count).try_for_each(|_| self.skip(cursor, kind))
        }
    }
}
