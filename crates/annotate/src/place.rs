//! Says where in the source some instructions are from.

use jvmprof_analysis::code::{CompilationListing, Place, ScopeListing};

/// The innermost method that all these instructions are in, directly or through inlining, and their lines there.
pub fn place_of(listing: &CompilationListing, instructions: impl Iterator<Item = usize>) -> Place {
    let mut scopes: Vec<_> = instructions.filter_map(|index| listing.instructions[index].scope).collect();
    scopes.sort_unstable();
    scopes.dedup();
    let from_root = |&scope: &usize| listing.chain(scope).collect::<Vec<_>>().into_iter().rev().collect();
    let chains: Vec<Vec<&ScopeListing>> = scopes.iter().map(from_root).collect();
    let Some(first) = chains.first() else { return Place { method: listing.method.clone(), lines: None } };
    let is_shared = |&depth: &usize| {
        let frame = |scope: &&ScopeListing| (scope.caller, scope.method.clone());
        chains.iter().all(|chain| chain.get(depth).map(frame) == first.get(depth).map(frame))
    };
    let depth = (1..first.len()).take_while(is_shared).last().unwrap_or(0);
    let lines = chains.iter().filter_map(|chain| chain[depth].line);
    Place { method: first[depth].method.clone(), lines: lines.clone().min().zip(lines.max()).map(Into::into) }
}
