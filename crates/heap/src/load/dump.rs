//! The file of a dump, cut into blocks that can be read independently.

use std::ops::Range;

use jvmprof_hprof::{Error, Flaw, Object, ObjectType, Position, Reader, Record, Source, ValueType};
use rayon::prelude::*;

use crate::graph::{Family, Graph};
use crate::progress::Progress;

/// At most this many bytes of a string are read.
const MAX_TEXT_BYTES: u64 = 240;

pub struct Block {
    pub start: Position,
    pub bytes: u64,
    pub nodes: Range<u32>,
}

pub struct Dump<'a> {
    pub source: &'a dyn Source,
    pub progress: &'a dyn Progress,
    pub blocks: Vec<Block>,
    pub time_unix_ms: u64,
    /// Why the intact records end early, if they do.
    pub flaw: Option<Flaw>,
    /// How many objects have a class that the dump lacks, or whose fields do not fit them.
    pub undescribed_objects: u64,
    /// Whether there are virtual threads, but their stacks are no roots, as in JDK 21 (JDK-8299426).
    pub lacks_virtual_threads: bool,
}

/// The error for a record that is not what the first pass saw.
pub fn changed(reader: &Reader) -> Error {
    reader.damaged("the file has changed while it was being read")
}

impl Dump<'_> {
    pub fn begin_pass(&self, stage: &'static str) {
        self.progress.begin(stage, self.blocks.iter().map(|block| block.bytes).sum());
    }

    /// Calls `each` with every object and class of a block, and with its node.
    #[inline]
    pub fn read_block(
        &self,
        block: &Block,
        mut each: impl FnMut(&mut Reader, u32, &Record) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut reader, mut node) = (Reader::resume(self.source, block.start)?, block.nodes.start);
        while node < block.nodes.end {
            let record = reader.next_record()?.ok_or_else(|| changed(&reader))?;
            if matches!(record, Record::Object(_) | Record::Class(_)) {
                each(&mut reader, node, &record)?;
                node += 1;
            }
        }
        Ok(())
    }

    /// Reads the start of each of these `String`s or `char[]`s. The text of any other node is empty.
    pub fn texts(&self, graph: &Graph, nodes: &[Option<u32>]) -> Result<Vec<String>, Error> {
        // Each array has the index of its text, and whether its bytes are UTF-16.
        let array_of = |(index, node): (usize, &Option<u32>)| match *node {
            Some(node) if graph.shape(node).family == Family::String => Some((
                graph.field(node, "java.lang.String", "value")?,
                index,
                graph.scalars[node as usize] != 0,
            )),
            node => Some((node?, index, false)),
        };
        let mut arrays: Vec<_> = nodes.iter().enumerate().filter_map(array_of).collect();
        arrays.sort_unstable();
        let within = |nodes: Range<u32>| {
            let [start, end] =
                [nodes.start, nodes.end].map(|node| arrays.partition_point(|array| array.0 < node));
            &arrays[start..end]
        };
        let read = |block: &Block| {
            let mut texts = Vec::new();
            self.read_block(block, |reader, node, record| {
                if let Record::Object(object) = record {
                    for &(_, index, is_utf16) in within(node..node + 1) {
                        texts.push((index, decode(reader, object, is_utf16)?));
                    }
                }
                Ok(())
            })?;
            Ok(texts)
        };
        let wanted = self.blocks.par_iter().filter(|block| !within(block.nodes.clone()).is_empty());
        let mut texts = vec![String::new(); nodes.len()];
        for (index, text) in wanted.map(read).collect::<Result<Vec<_>, Error>>()?.into_iter().flatten() {
            texts[index] = text;
        }
        Ok(texts)
    }
}

/// A `char[]` is big-endian in a dump. The UTF-16 in a `byte[]` has the JVM's byte order.
fn decode(reader: &mut Reader, array: &Object, is_utf16: bool) -> Result<String, Error> {
    let bytes = reader.bytes(&(array.data.start..array.data.end.min(array.data.start + MAX_TEXT_BYTES)))?;
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    Ok(match array.object_type {
        ObjectType::PrimitiveArray(ValueType::Char) => utf16(u16::from_be_bytes),
        ObjectType::PrimitiveArray(ValueType::Byte) if is_utf16 => utf16(u16::from_le_bytes),
        ObjectType::PrimitiveArray(ValueType::Byte) => bytes.iter().copied().map(char::from).collect(),
        _ => String::new(),
    })
}
