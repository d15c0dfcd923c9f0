//! Sums up each loop of a compilation, and chooses the instructions that a listing folds.

use jvmprof_analysis::code::{CompilationListing, Loop, Mark, Vectorisation};
use jvmprof_model::jit::Text;

use crate::control_flow::LoopNest;
use crate::decode::{Flow, Idiom, Vector};
use crate::marks::{MachineCode, RANGE_CHECK};
use crate::place::place_of;

/// A listing shows this many instructions before a sampled one, since the slow instruction is usually among them.
const CONTEXT_BEFORE: usize = 3;
const CONTEXT_AFTER: usize = 1;
/// A loop with samples is shown whole if it has at most this many instructions.
const MAX_WHOLE_LOOP: usize = 48;
/// Folding fewer instructions than this would save nothing.
const MIN_FOLDED: usize = 3;

fn vectorisation(vectors: &[Vector]) -> Vectorisation {
    match vectors {
        [] => Vectorisation::None,
        _ if vectors.iter().any(|it| it.computes) && vectors.iter().any(|it| it.accesses_heap) => {
            Vectorisation::Full
        }
        _ => Vectorisation::Partial,
    }
}

/// What an instruction calls. Slow paths call stubs too, so a stub counts only if it has samples.
fn callee(mark: &Mark, samples: u64) -> Option<Text> {
    match mark {
        Mark::Call { callee, .. } => Some(callee.clone()),
        Mark::Runtime { name } if samples > 0 => Some(name.clone()),
        _ => None,
    }
}

pub fn summarise(listing: &CompilationListing, code: &MachineCode, nest: &LoopNest) -> Vec<Loop> {
    let (mut members, mut inner_loops) = (vec![Vec::new(); nest.cycles.len()], vec![0; nest.cycles.len()]);
    for (instruction, cycle) in nest.innermost.iter().enumerate() {
        cycle.iter().for_each(|&cycle| members[cycle].push(instruction));
    }
    nest.cycles.iter().filter_map(|cycle| cycle.parent).for_each(|parent| inner_loops[parent] += 1);
    let summary = |(index, members): (usize, Vec<usize>)| {
        let instructions = || members.iter().map(|&member| &listing.instructions[member]);
        let count = |is_it: fn(&Mark) -> bool| {
            instructions().filter_map(|it| it.mark.as_ref()).filter(|it| is_it(it)).count()
        };
        let vector = |&member: &usize| match code.instructions[member].idiom {
            Some(Idiom::Vector(vector)) => Some(vector),
            _ => None,
        };
        let vectors: Vec<_> = members.iter().filter_map(vector).collect();
        let mut calls: Vec<_> =
            instructions().filter_map(|it| callee(it.mark.as_ref()?, it.samples)).collect();
        calls.sort_unstable();
        calls.dedup();
        // The compiler moves other code into a loop, so only its branches and its sampled instructions place it.
        let is_telling = |&member: &usize| {
            listing.instructions[member].samples > 0
                || matches!(code.instructions[member].flow, Flow::Branch(_))
        };
        let range_checks =
            count(|mark| matches!(mark, Mark::Check { reason: Some(it) } if **it == *RANGE_CHECK));
        Loop {
            parent: nest.cycles[index].parent,
            depth: nest.cycles[index].depth,
            first: members[0],
            place: place_of(listing, members.iter().copied().filter(is_telling)),
            samples: instructions().fold(0, |sum, it| it.samples.saturating_add(sum)),
            instructions: members.len(),
            inner_loops: inner_loops[index],
            vectorisation: vectorisation(&vectors),
            vector_bits: vectors.iter().filter_map(|vector| vector.bits).max(),
            calls,
            range_checks,
            other_checks: count(|mark| matches!(mark, Mark::Check { .. })) - range_checks,
            has_safepoint_poll: count(|mark| *mark == Mark::SafepointPoll) > 0,
            allocates: count(|mark| matches!(mark, Mark::Allocation { .. })) > 0,
        }
    };
    members.into_iter().enumerate().map(summary).collect()
}

pub fn mark_cold_instructions(CompilationListing { instructions, loops, .. }: &mut CompilationListing) {
    for index in 0..instructions.len() {
        let near = index.saturating_sub(CONTEXT_AFTER)..(index + CONTEXT_BEFORE + 1).min(instructions.len());
        let in_shown_loop = instructions[index]
            .loop_index
            .map(|it| &loops[it])
            .is_some_and(|it| it.samples > 0 && (it.instructions <= MAX_WHOLE_LOOP || it.first == index));
        instructions[index].is_cold = !in_shown_loop && instructions[near].iter().all(|it| it.samples == 0);
    }
    let stretches = instructions.chunk_by_mut(|a, b| a.is_cold == b.is_cold);
    stretches.filter(|stretch| stretch.len() < MIN_FOLDED).flatten().for_each(|it| it.is_cold = false);
}
