//! The label sets of a profile. Keys and values beyond a limit are merged into `[other]`.

use foldhash::{HashMap, HashSet};
use jvmprof_model::{Labels, SPAN_ID, TRACE_ID};

use super::intern::{IndexSet, set_footprint};

const MAX_KEYS: usize = 64;
const MAX_VALUES: usize = 1_000;
const OTHER: &str = "[other]";

#[derive(Clone, Default)]
pub(super) struct LabelSets {
    sets: IndexSet<Labels>,
    values: HashMap<Box<str>, HashSet<Box<str>>>,
    text_bytes: usize,
}

impl LabelSets {
    fn limit_cardinality<'a>(&mut self, (key, value): (&'a str, &'a str)) -> (&'a str, &'a str) {
        if self.values.len() >= MAX_KEYS && !self.values.contains_key(key) {
            return (OTHER, OTHER);
        }
        let known = self.values.entry(key.into()).or_default();
        if known.len() < MAX_VALUES && known.insert(value.into()) {
            self.text_bytes += value.len() + jvmprof_model::footprint::NAME_OVERHEAD;
        }
        (key, if known.contains(value) { value } else { OTHER })
    }

    /// Returns the index of a label set. If there is no room for a new set, a sample keeps its keys but not their
    /// values.
    pub fn index(&mut self, labels: &Labels, has_room: bool, has_room_for_links: bool) -> u32 {
        let is_link = |key| has_room_for_links && [TRACE_ID, SPAN_ID].contains(&key);
        let limit = |pair: (_, _)| if is_link(pair.0) { pair } else { self.limit_cardinality(pair) };
        let mut stored: Labels = labels.iter().map(limit).collect();
        if !has_room && !self.sets.contains(&stored) {
            stored = stored.iter().map(|(key, _)| (key, OTHER)).collect();
        }
        if !has_room && !self.sets.contains(&stored) && self.sets.len() > MAX_VALUES {
            stored = [(OTHER, OTHER)].into_iter().collect();
        }
        let bytes = stored.footprint();
        let (index, is_new) = self.sets.insert_full(stored);
        self.text_bytes += if is_new { bytes } else { 0 };
        index as u32
    }

    pub fn get(&self, index: u32) -> &Labels {
        &self.sets[index as usize]
    }

    pub fn footprint(&self) -> usize {
        set_footprint(&self.sets) + self.text_bytes
    }
}
