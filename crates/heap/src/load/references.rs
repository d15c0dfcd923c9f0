//! The second pass over a dump, which turns the references in its records into edges.

use std::ops::Range;

use jvmprof_hprof::{self as hprof, Reader, Record, number};
use rayon::prelude::*;

use super::addresses::AddressIndex;
use super::dump::{Block, Dump, changed};
use super::scan::memory_for;
use crate::error::{Error, MAX_EDGES};
use crate::graph::{Edges, NULL};

/// Says where the records of one shape have their references. Offsets are in an instance's data.
pub struct Decoder {
    is_object_array: bool,
    /// The edges of a class's own object, which the first pass has already read.
    pub fixed_targets: Vec<u32>,
    pub references: Vec<usize>,
    /// The field `referent` of a `Reference`, which is no edge.
    pub referent: Option<usize>,
    /// The field `next` of a `FinalReference`. Once that is set, the referent awaits its finalizer and is an edge.
    pub finalizer_queue_link: Option<usize>,
    pub scalar: Option<Range<usize>>,
    /// The node of the objects' class, or `NULL` if they get no edge to it.
    class: u32,
}

impl Decoder {
    pub fn new(class: u32, is_object_array: bool) -> Self {
        let (fixed_targets, references, referent, finalizer_queue_link, scalar) = Default::default();
        Self { is_object_array, fixed_targets, references, referent, finalizer_queue_link, scalar, class }
    }

    fn max_edges(&self, length: u32) -> usize {
        let others = usize::from(self.finalizer_queue_link.is_some()) + usize::from(self.class != NULL);
        self.fixed_targets.len()
            + self.references.len()
            + others
            + if self.is_object_array { length as usize } else { 0 }
    }
}

/// The parts of the graph's arrays that belong to one block.
struct BlockGraph<'a> {
    block: &'a Block,
    /// The indices in `starts` count from the start of `targets`.
    starts: &'a mut [u32],
    scalars: &'a mut [u32],
    targets: &'a mut [u32],
    edge_count: usize,
    referents: Vec<(u32, u32)>,
}

impl BlockGraph<'_> {
    #[inline]
    fn push(&mut self, target: u32) {
        self.targets[self.edge_count] = target;
        self.edge_count += 1;
    }

    #[inline]
    fn add(
        &mut self,
        reader: &mut Reader,
        node: u32,
        record: &Record,
        decoder: &Decoder,
        addresses: &AddressIndex,
    ) -> Result<(), hprof::Error> {
        let (index, id_size) = ((node - self.block.nodes.start) as usize, self.block.start.id_size as usize);
        self.starts[index] = self.edge_count as u32;
        let length = u64::from(self.scalars[index]);
        match record {
            Record::Object(object)
                if decoder.is_object_array
                    && object.data.end - object.data.start == length * id_size as u64 =>
            {
                reader.for_each_piece(&object.data, |piece| {
                    let elements = piece.chunks_exact(id_size).map(|id| addresses.node(number(id)));
                    elements.filter(|&target| target != NULL).for_each(|target| self.push(target));
                })?;
            }
            Record::Object(object) if !decoder.is_object_array && u64::from(object.length) == length => {
                if !decoder.references.is_empty() || decoder.referent.is_some() || decoder.scalar.is_some() {
                    let data = reader.bytes(&(object.data.start..object.data.start + length))?;
                    let node_at = |offset: usize| addresses.node(number(&data[offset..offset + id_size]));
                    decoder.references.iter().for_each(|&offset| self.push(node_at(offset)));
                    let referent = decoder.referent.map_or(NULL, node_at);
                    if let Some(link) = decoder.finalizer_queue_link {
                        self.push(if node_at(link) == NULL { NULL } else { referent });
                    }
                    self.referents.extend((referent != NULL).then_some((node, referent)));
                    self.scalars[index] =
                        decoder.scalar.clone().map_or(0, |place| number(&data[place]) as u32);
                }
            }
            Record::Class(_) => decoder.fixed_targets.iter().for_each(|&target| self.push(target)),
            _ => return Err(changed(reader)),
        }
        if decoder.class != NULL {
            self.push(decoder.class);
        }
        Ok(())
    }
}

/// Returns the edges, and each `Reference` with its referent. Puts the value of its scalar field in place of an instance's length.
pub fn read(
    dump: &Dump,
    addresses: &AddressIndex,
    decoders: &[Decoder],
    shape_ids: &[u32],
    scalars: &mut [u32],
    available_memory: u64,
) -> Result<(Edges, Vec<(u32, u32)>), Error> {
    let decoder = |node: u32| &decoders[shape_ids[node as usize] as usize];
    let room_for =
        |block: &Block| block.nodes.clone().map(|node| decoder(node).max_edges(scalars[node as usize])).sum();
    let rooms: Vec<usize> = dump.blocks.par_iter().map(room_for).collect();
    let room: usize = rooms.iter().sum();
    let needed = memory_for(scalars.len() as u64, room as u64);
    if room as u64 > MAX_EDGES {
        return Err(Error::TooManyReferences);
    } else if needed > available_memory {
        return Err(Error::TooLargeForMemory { needed, available: available_memory });
    }

    let mut edges = Edges { starts: vec![0; scalars.len() + 1], targets: vec![0; room] };
    let (mut starts, mut scalars, mut targets) = (&mut edges.starts[..], scalars, &mut edges.targets[..]);
    let mut parts: Vec<_> = (dump.blocks.iter().zip(&rooms))
        .map(|(block, &room)| BlockGraph {
            block,
            starts: starts.split_off_mut(..block.nodes.len()).unwrap_or_default(),
            scalars: scalars.split_off_mut(..block.nodes.len()).unwrap_or_default(),
            targets: targets.split_off_mut(..room).unwrap_or_default(),
            edge_count: 0,
            referents: Vec::new(),
        })
        .collect();
    dump.begin_pass("Reading the references");
    parts.par_iter_mut().try_for_each(|part| {
        let block = part.block;
        dump.progress.advance(block.bytes);
        dump.read_block(block, |reader, node, record| {
            part.add(reader, node, record, decoder(node), addresses)
        })
    })?;

    // Null elements have left room at the end of each block's edges.
    let (mut counts, mut referents) = (Vec::new(), Vec::new());
    for part in parts {
        counts.push(part.edge_count);
        referents.extend(part.referents);
    }
    let (mut from, mut to) = (0, 0);
    for ((block, room), count) in dump.blocks.iter().zip(rooms).zip(counts) {
        edges.targets.copy_within(from..from + count, to);
        block.nodes.clone().for_each(|node| edges.starts[node as usize] += to as u32);
        (from, to) = (from + room, to + count);
    }
    edges.targets.truncate(to);
    edges.targets.shrink_to_fit();
    edges.starts[shape_ids.len()] = to as u32;
    Ok((edges, referents))
}
