//! Finds the leak suspects: the places in the merged dominator tree where much memory has accumulated.
//!
//! The search follows the large groups down until the memory spreads over many objects. That is where a collection, an
//! array or a linked structure has grown.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jvmprof_analysis::heap::{Suspect, Total};
use jvmprof_model::is_jdk_class;

use super::groups::{Amount, Groups, ROOT};
use crate::graph::Family;

const MAX_SUSPECTS: usize = 20;
/// A suspect has at least this fraction of the heap, or of its growth.
const MIN_FRACTION: u64 = 50;
/// Objects have accumulated if there are this many times as many as of their holders.
const FAN_OUT: u64 = 10;
/// A group is itself the suspect if the suspects below it have less than this fraction of it.
const DIFFUSE_FRACTION: u64 = 5;
/// Among a collection's contents, a class from outside the JDK counts this many times.
const OWN_CLASS_WEIGHT: u64 = 5;
const MAX_CONTENTS: usize = 4;

#[derive(Clone, Copy)]
struct Candidate {
    /// The group whose subtree is blamed.
    holder: u32,
    /// The group of the objects that have accumulated: the holder or, if that is a collection, its contents.
    objects: u32,
}

struct Search<'a> {
    groups: &'a Groups<'a>,
    children: Vec<Vec<u32>>,
    retained: Vec<u64>,
    /// The amounts that the search goes by, which may be growth, and their sums by subtree.
    amounts: &'a [Amount],
    totals: Vec<u64>,
}

impl Search<'_> {
    fn family(&self, group: u32) -> Family {
        self.groups.all[group as usize]
            .label
            .map_or(Family::Root, |label| self.groups.heap.paths.family(label))
    }

    fn class(&self, group: u32) -> Arc<str> {
        let heap = self.groups.heap;
        let label = self.groups.all[group as usize].label;
        label
            .map(|label| heap.graph.vocabulary.class_name(heap.paths.label(label).target))
            .unwrap_or_default()
    }

    fn total(&self, group: u32) -> u64 {
        self.totals[group as usize]
    }

    /// A pool's threads are not what has accumulated, but what each of them holds.
    fn has_fanned_out(&self, group: u32) -> bool {
        let members = |group: u32| self.amounts[group as usize].members;
        self.family(group) != Family::Thread
            && members(group) >= FAN_OUT * members(self.groups.all[group as usize].parent).max(1)
    }

    /// The child whose objects make up a collection or an array. The application's classes are preferred, since a map's
    /// keys may well be larger than its values.
    fn contents_of(&self, group: u32) -> Option<u32> {
        (self.family(group).is_collection() || self.family(group).is_object_array()).then_some(())?;
        let many =
            || self.children[group as usize].iter().copied().filter(|&child| self.has_fanned_out(child));
        let bytes =
            self.amounts[group as usize].own.bytes + many().map(|child| self.total(child)).sum::<u64>();
        let is_own = |class: &str| !is_jdk_class(class) && !class.ends_with("[]");
        let weight =
            |&child: &u32| self.total(child) * if is_own(&self.class(child)) { OWN_CLASS_WEIGHT } else { 1 };
        many().max_by_key(weight).filter(|_| bytes >= self.total(group) / 2)
    }

    /// The part of a candidate's total that its largest single object has.
    fn concentration(&self, Candidate { holder, .. }: Candidate) -> u64 {
        let largest = self.groups.all[holder as usize].largest.map_or(0, |(retained, _)| retained);
        (self.total(holder) as f64 * (largest as f64 / self.retained[holder as usize] as f64).min(1.0)) as u64
    }

    /// The recursion is bounded by the depth of the groups.
    fn candidates(&self, group: u32) -> Vec<Candidate> {
        let is_large = |&&child: &&u32| self.total(child) >= (self.total(ROOT) / MIN_FRACTION).max(1);
        let below: Vec<_> = self.children[group as usize]
            .iter()
            .filter(is_large)
            .flat_map(|&child| self.candidates(child))
            .collect();
        if self.groups.all[group as usize].largest.is_none() || group == ROOT {
            return below;
        }
        // In a map of lists, the elements of the lists say most.
        let innermost =
            std::iter::successors(self.contents_of(group), |&inner| self.contents_of(inner)).last();
        let (total, accumulated) =
            (self.total(group), innermost.or(self.has_fanned_out(group).then_some(group)));
        let is_suspect = match accumulated {
            Some(_) => below.iter().all(|&candidate| self.concentration(candidate) <= total / 2),
            None => {
                below.iter().map(|candidate| self.total(candidate.holder)).sum::<u64>()
                    <= total / DIFFUSE_FRACTION
            }
        };
        if is_suspect {
            vec![Candidate { holder: group, objects: accumulated.unwrap_or(group) }]
        } else {
            below
        }
    }

    /// The classes in a subtree by their bytes. Collections are left out, since their bytes are mostly their nodes'.
    fn contents(&self, group: u32) -> Vec<(Arc<str>, u64)> {
        let (mut pending, mut bytes) = (vec![group], BTreeMap::<_, u64>::new());
        while let Some(group) = pending.pop() {
            pending.extend(&self.children[group as usize]);
            if self.family(group).is_object() && !self.family(group).is_collection() {
                *bytes.entry(self.class(group)).or_default() += self.groups.all[group as usize].shallow;
            }
        }
        let mut contents = Vec::from_iter(bytes);
        contents.sort_by_key(|&(_, bytes)| Reverse(bytes));
        contents
    }

    fn describe(&self, Candidate { holder, objects }: Candidate, is_growth: bool) -> Option<Suspect> {
        let (groups, heap, class) = (self.groups, self.groups.heap, self.class(objects));
        let mut path = heap.paths.path_to(&heap.graph, groups.all[holder as usize].largest?.1);
        let inner: Vec<_> = groups.ancestry(objects).take_while(|&group| group != holder).collect();
        path.0.extend(inner.into_iter().rev().map(|group| groups.step(group)));
        let mut rank = 0..;
        let mut contents = self.contents(holder);
        contents.retain(|(name, _)| rank.next() < Some(MAX_CONTENTS) || *name == class);
        let parent = &groups.all[groups.all[holder as usize].parent as usize];
        let is_referrer_of_shared =
            parent.largest.is_none() && groups.all[parent.parent as usize].label.is_none();
        Some(Suspect {
            class,
            count: groups.amounts[objects as usize].members.max(1),
            retained: self.retained[holder as usize],
            growth: is_growth
                .then(|| Total { count: self.amounts[objects as usize].members, bytes: self.total(holder) }),
            path,
            is_shared: parent.label.is_none() || is_referrer_of_shared,
            contents,
            allocated_at: None,
        })
    }
}

/// With `growth`, the suspects are those of the growth alone.
pub fn find(groups: &Groups, growth: Option<&[Amount]>) -> Vec<Suspect> {
    let mut children = vec![Vec::new(); groups.all.len()];
    (0..).zip(&groups.all).skip(1).for_each(|(index, group)| children[group.parent as usize].push(index));
    let amounts = growth.unwrap_or(&groups.amounts);
    let search = Search {
        groups,
        children,
        retained: groups.totals(&groups.amounts),
        amounts,
        totals: groups.totals(amounts),
    };
    let mut candidates = search.candidates(ROOT);
    candidates.sort_by_key(|candidate| Reverse(search.total(candidate.holder)));
    candidates
        .into_iter()
        .take(MAX_SUSPECTS)
        .filter_map(|candidate| search.describe(candidate, growth.is_some()))
        .collect()
}
