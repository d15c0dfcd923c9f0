//! Tracks the sampled Java objects or native blocks that have not been freed, in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use jvmprof_model::Thread;
use jvmprof_sampler::record::PackedFrame;

use crate::{NameResolver, Reference};

/// Each tracked object has a weak reference, which adds to the work of every garbage collection.
const MAX_OBJECTS: usize = 1 << 15;
const FIRST_PURGE: usize = 1024;

pub(crate) struct LiveObject {
    pub reference: Reference,
    pub allocated: Duration,
    pub size: u64,
    pub weight: u64,
    /// The class of a Java object.
    pub class: Box<[u8]>,
    /// The address of a native block.
    pub address: u64,
    pub thread: Thread,
    pub labels: Box<[u8]>,
    pub frames: Arc<[PackedFrame]>,
}

#[derive(Default)]
pub(crate) struct LiveObjects {
    objects: Vec<LiveObject>,
    stacks: HashSet<Arc<[PackedFrame]>>,
    bytes: usize,
    memory_limit: usize,
    /// An object of less weight than this is tracked by chance, and then has this weight. Totals thus stay unbiased, and
    /// a large object is never lost among small ones.
    min_weight: u64,
    next_purge: usize,
    /// The allocation time of the youngest object that is known to have been collected.
    last_collected: Duration,
    random: fastrand::Rng,
}

impl LiveObject {
    fn footprint(&self) -> usize {
        2 * size_of::<Self>() + self.class.len() + self.labels.len() + self.thread.text_len()
    }

    /// Raises the object's weight to `min_weight`, or returns false if the object is not to be tracked.
    fn is_drawn(&mut self, min_weight: u64, random: &mut fastrand::Rng) -> bool {
        let weight = std::mem::replace(&mut self.weight, min_weight);
        self.weight = self.weight.max(weight);
        weight >= min_weight || random.u64(..min_weight) < weight
    }
}

impl LiveObjects {
    pub fn new(memory_limit: usize) -> Self {
        Self { memory_limit, next_purge: FIRST_PURGE, ..Self::default() }
    }

    pub fn add(&mut self, mut object: LiveObject, resolver: &mut dyn NameResolver) {
        if !object.is_drawn(self.min_weight, &mut self.random) {
            return resolver.release(object.reference);
        }
        match self.stacks.get(&object.frames) {
            Some(known) => object.frames = known.clone(),
            None => {
                self.bytes += size_of_val(&*object.frames);
                self.stacks.insert(object.frames.clone());
            }
        }
        self.bytes += object.footprint();
        self.objects.push(object);
        if self.objects.len() >= self.next_purge || self.bytes > self.memory_limit {
            self.purge(resolver);
            self.adapt(resolver);
        }
    }

    /// Stops tracking the objects that have been freed.
    pub fn purge(&mut self, resolver: &mut dyn NameResolver) {
        for object in self.objects.extract_if(.., |object| resolver.release_if_freed(object.reference)) {
            self.last_collected = self.last_collected.max(object.allocated);
        }
        self.recount();
    }

    fn recount(&mut self) {
        self.stacks.retain(|frames| Arc::strong_count(frames) > 1);
        let of_stacks = self.stacks.iter().map(|frames| size_of_val(&**frames));
        self.bytes = of_stacks.chain(self.objects.iter().map(LiveObject::footprint)).sum();
        self.next_purge = (2 * self.objects.len()).clamp(FIRST_PURGE, MAX_OBJECTS);
    }

    fn fullness(&self) -> f64 {
        (self.objects.len() as f64 / MAX_OBJECTS as f64).max(self.bytes as f64 / self.memory_limit as f64)
    }

    /// Adjusts the subsampling to how full the table is.
    fn adapt(&mut self, resolver: &mut dyn NameResolver) {
        if self.fullness() < 0.25 {
            self.min_weight /= 2;
        }
        while self.fullness() > 0.75 {
            let mut weights: Vec<_> = self.objects.iter().map(|object| object.weight).collect();
            let median = *weights.select_nth_unstable(self.objects.len() / 2).1;
            self.min_weight = median.max(1).saturating_mul(2);
            let dropped =
                self.objects.extract_if(.., |object| !object.is_drawn(self.min_weight, &mut self.random));
            dropped.for_each(|object| resolver.release(object.reference));
            self.recount();
            if self.min_weight == u64::MAX {
                return;
            }
        }
    }

    /// The objects that have survived a garbage collection: those from before `collected_until`, and those that are older
    /// than one that has been collected.
    pub fn survivors(&self, collected_until: Duration) -> impl Iterator<Item = &LiveObject> {
        self.objects.iter().filter(move |object| object.allocated < self.last_collected.max(collected_until))
    }

    pub fn frames(&self) -> impl Iterator<Item = PackedFrame> {
        self.stacks.iter().flat_map(|frames| frames.iter().copied())
    }

    pub fn release_all(&mut self, resolver: &mut dyn NameResolver) {
        self.objects.drain(..).for_each(|object| resolver.release(object.reference));
    }
}
