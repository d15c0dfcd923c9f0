//! How many bytes and entries each constant pool and event type takes in a recording.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::chunk::Chunk;

/// The space that one constant pool or event type takes.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub count: u64,
    /// For a constant pool, the number of entries that are distinct within their chunk.
    pub distinct: Option<u64>,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        (self.bytes, self.count) = (self.bytes + other.bytes, self.count + other.count);
        self.distinct = other.distinct.map(|distinct| distinct + self.distinct.unwrap_or(0));
    }
}

/// The usage of each type, by its name.
#[derive(Default)]
pub struct UsageByType(BTreeMap<String, Usage>);

impl UsageByType {
    fn add(&mut self, name: &str, usage: Usage) {
        if usage.count > 0 {
            *self.0.entry(name.into()).or_default() += usage;
        }
    }

    pub fn largest_first(&self) -> Vec<(&str, Usage)> {
        let mut all: Vec<_> = self.0.iter().map(|(name, &usage)| (&**name, usage)).collect();
        all.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.bytes));
        all
    }

    pub fn total(&self) -> Usage {
        let mut total = Usage::default();
        self.0.values().for_each(|&usage| total += usage);
        total
    }
}

/// The usage of all chunks that have been added.
#[derive(Default)]
pub struct RecordingUsage {
    pub chunks: usize,
    pub bytes: usize,
    pub pools: UsageByType,
    pub events: UsageByType,
}

impl RecordingUsage {
    pub fn add(&mut self, chunk: &Chunk) {
        (self.chunks, self.bytes) = (self.chunks + 1, self.bytes + chunk.size());
        let mut events = vec![Usage::default(); chunk.types().len()];
        for event in chunk.events() {
            events[event.fields.kind.index] += Usage { bytes: event.size as u64, count: 1, distinct: None };
        }
        for (kind, events) in chunk.types().iter().zip(events) {
            let pool = chunk.pool(kind);
            let distinct = chunk.constants(kind).map(|(_, bytes, _)| bytes).collect::<HashSet<_>>().len();
            let constants =
                Usage { bytes: pool.bytes, count: pool.count() as u64, distinct: Some(distinct as u64) };
            self.pools.add(&kind.name, constants);
            self.events.add(&kind.name, events);
        }
    }
}
