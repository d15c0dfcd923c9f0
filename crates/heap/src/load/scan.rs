//! The first pass over a dump, which lists its objects and keeps its small records.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jvmprof_hprof::{
    self as hprof, ClassDump, Frame, Id, ObjectType, Position, Reader, Record, RootKind, Source,
};
use jvmprof_model::Method;

use super::addresses::Keyed;
use super::dump::{Block, Dump};
use crate::error::{Error, MAX_NODES};
use crate::progress::Progress;

const BLOCK_BYTES: u64 = 1 << 20;

/// About how much memory the analysis takes, with that for the names, the classes and the threads' stacks.
pub fn memory_for(objects: u64, edges: u64) -> u64 {
    (16 << 20) + 40 * objects + 4 * edges
}

/// What the nodes of one shape are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ShapeKey {
    Object(ObjectType),
    /// The object of the class at this index in [`Metadata::classes`].
    Class(usize),
}

pub struct ShapeUse {
    pub count: u64,
    /// The length of the first such object, which all instances of a class share.
    pub length: u32,
}

/// The records that are not objects.
#[derive(Default)]
pub struct Metadata {
    pub id_size: u32,
    text_bytes: Vec<u8>,
    /// The id of each text and its range in `text_bytes`. They are sorted once the scan is over.
    texts: Vec<(Id, Range<usize>)>,
    /// The text of each class's name, by the class's id and by its serial number.
    pub names_by_id: HashMap<Id, Id>,
    pub names_by_serial: HashMap<u32, Id>,
    pub frames: HashMap<Id, Frame>,
    pub traces: HashMap<u32, Vec<Id>>,
    pub roots: Vec<(Id, RootKind)>,
    pub classes: Vec<ClassDump>,
    /// The shapes, at the index of their ids.
    pub shapes: IndexMap<ShapeKey, ShapeUse, RandomState>,
}

impl Metadata {
    pub fn text(&self, id: Id) -> Cow<'_, str> {
        let index = self.texts.binary_search_by_key(&id, |text| text.0);
        index.map_or("[unknown]".into(), |index| {
            simd_cesu8::mutf8::decode_lossy(&self.text_bytes[self.texts[index].1.clone()])
        })
    }

    /// Spells the class name with this text id as `Class.getName` does, but an array as in Java source.
    pub fn class_name(&self, text: Option<&Id>) -> String {
        Method::class(&self.text(text.copied().unwrap_or_default())).name.replace("+0x", "/0x")
    }
}

pub struct Scan<'a> {
    pub dump: Dump<'a>,
    pub metadata: Metadata,
    /// The address of each node.
    pub addresses: Vec<Keyed>,
    pub shape_ids: Vec<u32>,
    /// The length of each object.
    pub scalars: Vec<u32>,
}

impl<'a> Scan<'a> {
    pub fn of(
        source: &'a dyn Source,
        available_memory: u64,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        let ((mut reader, time_unix_ms), size) =
            (Reader::open(source)?, source.size().map_err(hprof::Error::Io)?);
        let mut scan = Self {
            dump: Dump {
                source,
                progress,
                blocks: Vec::new(),
                time_unix_ms,
                flaw: None,
                undescribed_objects: 0,
                lacks_virtual_threads: false,
            },
            metadata: Metadata { id_size: reader.position().id_size, ..Metadata::default() },
            addresses: Vec::new(),
            shape_ids: Vec::new(),
            scalars: Vec::new(),
        };
        progress.begin("Listing the objects", size);
        loop {
            let (start, first) = (reader.position(), scan.scalars.len() as u32);
            let outcome = scan.read_block(&mut reader, start);
            let (end, count) = (reader.position().offset.min(size), scan.scalars.len() as u64);
            progress.advance(end.saturating_sub(start.offset));
            if count > MAX_NODES {
                return Err(Error::TooManyObjects);
            } else if memory_for(count, 0) > available_memory {
                let needed = memory_for((count as f64 * size as f64 / end as f64) as u64, 0);
                return Err(Error::TooLargeForMemory { needed, available: available_memory });
            } else if count > first.into() {
                scan.dump.blocks.push(Block { start, bytes: end - start.offset, nodes: first..count as u32 });
            }
            match outcome {
                Ok(true) => continue,
                Ok(false) => {}
                Err(hprof::Error::Flaw(flaw)) => scan.dump.flaw = Some(flaw),
                Err(error) => return Err(error.into()),
            }
            scan.metadata.texts.sort_unstable_by_key(|text| text.0);
            return if count > 0 {
                Ok(scan)
            } else {
                Err(scan.dump.flaw.map_or(Error::Empty, Error::NoObjects))
            };
        }
    }

    /// Returns whether more records follow.
    fn read_block(&mut self, reader: &mut Reader, start: Position) -> Result<bool, hprof::Error> {
        while reader.position().offset < start.offset + BLOCK_BYTES {
            let Some(record) = reader.next_record()? else { return Ok(false) };
            let metadata = &mut self.metadata;
            match record {
                Record::Object(object) => {
                    self.add_node(object.id, ShapeKey::Object(object.object_type), object.length)
                        .ok_or_else(|| reader.damaged("an object's size differs from that of its class"))?;
                }
                Record::Class(class) => {
                    let (id, key) = (class.id, ShapeKey::Class(metadata.classes.len()));
                    metadata.classes.push(*class);
                    self.add_node(id, key, 0);
                }
                Record::Text(id, range) => {
                    let start = metadata.text_bytes.len();
                    metadata.text_bytes.extend(reader.bytes(&range)?);
                    metadata.texts.push((id, start..metadata.text_bytes.len()));
                }
                Record::LoadClass { serial, id, name } => {
                    metadata.names_by_id.insert(id, name);
                    metadata.names_by_serial.insert(serial, name);
                }
                Record::Frame(id, frame) => _ = metadata.frames.insert(id, frame),
                Record::Trace(serial, frames) => _ = metadata.traces.insert(serial, frames),
                Record::Root(id, kind) => metadata.roots.push((id, kind)),
            }
        }
        Ok(true)
    }

    #[inline]
    fn add_node(&mut self, address: Id, key: ShapeKey, length: u32) -> Option<()> {
        let entry = self.metadata.shapes.entry(key);
        let shape = entry.index() as u32;
        let used = entry.or_insert(ShapeUse { count: 0, length });
        (used.length == length || !matches!(key, ShapeKey::Object(ObjectType::Instance(_)))).then_some(())?;
        used.count += 1;
        self.addresses.push(Keyed { key: address, node: self.scalars.len() as u32 });
        self.shape_ids.push(shape);
        self.scalars.push(length);
        Some(())
    }
}
