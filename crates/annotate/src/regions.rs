//! Divides the samples into regions: loops, stretches of machine code outside loops, and interpreted methods.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jvmprof_analysis::code::{CompilationListing, MethodListing, Place, Region, RegionCode};

use crate::place::place_of;

const MAX_REGIONS: usize = 200;
/// Outside loops, sampled instructions that are at most this far apart are in one region.
const MAX_GAP: usize = 24;

fn compiled_regions(compilation: usize, listing: &CompilationListing) -> Vec<Region> {
    let mut sampled = BTreeMap::<Option<usize>, Vec<usize>>::new();
    let mut ends = vec![0; listing.loops.len()];
    for (index, instruction) in listing.instructions.iter().enumerate() {
        instruction.loop_index.iter().for_each(|&it| ends[it] = index + 1);
        if instruction.samples > 0 {
            sampled.entry(instruction.loop_index).or_default().push(index);
        }
    }
    let region = |loop_index: Option<usize>, members: &[usize]| {
        let samples = |&index: &usize| listing.instructions[index].samples;
        let (place, instructions) = match loop_index {
            Some(it) => (listing.loops[it].place.clone(), listing.loops[it].first..ends[it]),
            None => (place_of(listing, members.iter().copied()), members[0]..members[members.len() - 1] + 1),
        };
        let hottest = members.iter().copied().max_by_key(samples).unwrap_or(members[0]);
        Region {
            samples: members.iter().map(samples).fold(0, u64::saturating_add),
            place,
            code: RegionCode::Compiled { compilation, loop_index, instructions, hottest },
        }
    };
    let groups = sampled.iter().flat_map(|(&loop_index, members)| {
        members.chunk_by(move |a, b| loop_index.is_some() || b - a <= MAX_GAP).map(move |it| (loop_index, it))
    });
    groups.map(|(loop_index, members)| region(loop_index, members)).collect()
}

fn interpreted_region(method: usize, listing: &MethodListing) -> Option<Region> {
    let version = listing.versions.iter().find(|version| version.compilation.is_none())?;
    let lines = version.by_line.first().zip(version.by_line.last()).map(|(first, last)| [first.0, last.0]);
    let place = Place { method: listing.method.clone(), lines };
    Some(Region { samples: version.samples, place, code: RegionCode::Interpreted { method } })
}

pub fn hottest_regions(compilations: &[CompilationListing], methods: &[MethodListing]) -> Vec<Region> {
    let compiled = compilations.iter().enumerate().flat_map(|(index, it)| compiled_regions(index, it));
    let interpreted = methods.iter().enumerate().filter_map(|(index, it)| interpreted_region(index, it));
    let mut regions: Vec<_> = compiled.chain(interpreted).collect();
    regions.sort_by_key(|region| Reverse(region.samples));
    regions.truncate(MAX_REGIONS);
    regions
}
