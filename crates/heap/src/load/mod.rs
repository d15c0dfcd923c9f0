//! Builds the object graph from a dump.
//!
//! The first pass lists the objects and cuts the file into blocks. The second pass reads the blocks on every core, and
//! turns the addresses in fields into nodes.

mod addresses;
mod classes;
mod dump;
mod layout;
mod references;
mod roots;
mod scan;
mod shapes;

use foldhash::HashMap;
use jvmprof_hprof::Source;

pub use addresses::Keyed;
pub use dump::Dump;

use crate::error::Error;
use crate::graph::{Graph, NULL};
use crate::progress::Progress;
use addresses::AddressIndex;
use classes::Classes;
use scan::{Scan, memory_for};
use shapes::Shapes;

pub fn load<'a>(
    source: &'a dyn Source,
    available_memory: u64,
    progress: &'a dyn Progress,
) -> Result<(Dump<'a>, Graph), Error> {
    let Scan { mut dump, metadata, addresses, shape_ids, mut scalars } =
        Scan::of(source, available_memory, progress)?;
    let addresses = AddressIndex::new(addresses);
    let classes = Classes::of(&metadata)?;
    let Shapes { vocabulary, shapes, decoders, layout, undescribed } =
        Shapes::of(&metadata, &classes, &addresses, &shape_ids, &scalars);
    dump.undescribed_objects = undescribed;
    let (edges, referents) =
        references::read(&dump, &addresses, &decoders, &shape_ids, &mut scalars, available_memory)?;
    // The dominator search stores each edge but the first to an object once more, in reverse.
    let (objects, slots) = (shape_ids.len() as u64, edges.targets.len() as u64);
    let references = edges.targets.iter().filter(|&&target| target != NULL).count() as u64;
    let needed = memory_for(objects, slots + 2 * references.saturating_sub(objects));
    if needed > available_memory {
        return Err(Error::TooLargeForMemory { needed, available: available_memory });
    }
    let mut graph = Graph {
        vocabulary,
        shapes,
        object_count: shape_ids.len() as u32,
        shape_ids,
        scalars,
        edges,
        referents,
        root: 0,
        layout,
        thread_names: HashMap::default(),
    };
    roots::add(&mut graph, &mut dump, &metadata, &classes, &addresses)?;
    Ok((dump, graph))
}
