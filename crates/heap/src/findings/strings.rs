//! A third pass over the dump, which finds the strings that have the same contents.

use std::hash::{BuildHasher, Hasher};
use std::sync::Mutex;

use foldhash::quality::FixedState;
use jvmprof_hprof::Record;
use rayon::prelude::*;

use crate::error::Error;
use crate::graph::Family;
use crate::heap::Heap;
use crate::load::Keyed;

/// The arrays of the reachable strings, sorted by a 64-bit hash of their contents. An array that several strings share
/// is listed once.
pub fn by_contents(heap: &Heap) -> Result<Vec<Keyed>, Error> {
    let Heap { dump, graph, paths, .. } = heap;
    let is_of_string = |node: u32| {
        graph.shape(node).family == Family::PrimitiveArray
            && paths.is_reachable(node)
            && graph.shape(paths.referrer(node)).family == Family::String
    };
    let all = Mutex::new(Vec::new());
    dump.begin_pass("Comparing the strings");
    dump.blocks.par_iter().try_for_each(|block| {
        dump.progress.advance(block.bytes);
        let mut found = Vec::new();
        if block.nodes.clone().any(is_of_string) {
            dump.read_block(block, |reader, node, record| {
                if let (Record::Object(array), true) = (record, is_of_string(node)) {
                    // The scalar of a string says whether its bytes are Latin-1 or UTF-16.
                    let mut hasher = FixedState::default().build_hasher();
                    hasher.write_u32(graph.scalars[paths.referrer(node) as usize]);
                    hasher.write_u32(array.length);
                    reader.for_each_piece(&array.data, |piece| hasher.write(piece))?;
                    found.push(Keyed { key: hasher.finish(), node });
                }
                Ok(())
            })?;
        }
        all.lock().expect("no holder of the lock panics").append(&mut found);
        Ok::<_, Error>(())
    })?;
    let mut all = all.into_inner().expect("no holder of the lock panics");
    all.par_sort_unstable();
    Ok(all)
}
