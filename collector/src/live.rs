//! Tracks the sampled objects that have not been garbage collected, in bounded memory.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use jvmprof_model::Thread;
use jvmprof_sampler::record::PackedFrame;

use crate::NameResolver;

/// Each tracked object has a weak reference, which adds to the work of every garbage collection.
const MAX_OBJECTS: usize = 1 << 15;
const FIRST_PURGE: usize = 1024;

pub(crate) struct LiveObject {
    pub reference: u64,
    pub allocated: Duration,
    pub size: u64,
    pub weight: u64,
    pub class: Box<[u8]>,
    pub thread: Thread,
    pub labels: Box<[u8]>,
    pub frames: Arc<[PackedFrame]>,
}

pub(crate) struct LiveObjects {
    objects: Vec<LiveObject>,
    stacks: HashSet<Arc<[PackedFrame]>>,
    bytes: usize,
    memory_limit: usize,
    /// How often the table has dropped a random half of its objects and doubled the weight of the rest. A new object is
    /// tracked with a probability of 1 in 2 to this power.
    halvings: u32,
    next_purge: usize,
    /// The allocation time of the youngest object that is known to have been collected.
    last_collected: Duration,
    random: fastrand::Rng,
}

impl LiveObject {
    fn footprint(&self) -> usize {
        2 * size_of::<Self>() + self.class.len() + self.labels.len() + self.thread.text_len()
    }
}

impl LiveObjects {
    pub fn new(memory_limit: usize) -> Self {
        let (objects, stacks, last_collected, random) = Default::default();
        Self {
            objects,
            stacks,
            bytes: 0,
            memory_limit,
            halvings: 0,
            next_purge: FIRST_PURGE,
            last_collected,
            random,
        }
    }

    pub fn add(&mut self, mut object: LiveObject, resolver: &mut dyn NameResolver) {
        if self.random.u64(..1 << self.halvings) != 0 {
            return resolver.release(object.reference);
        }
        object.weight <<= self.halvings;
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

    /// Stops tracking the objects that have been collected.
    pub fn purge(&mut self, resolver: &mut dyn NameResolver) {
        for object in self.objects.extract_if(.., |object| resolver.release_if_collected(object.reference)) {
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

    /// Adjusts the subsampling rate to how full the table is. Each object has its own weight, so totals stay unbiased.
    fn adapt(&mut self, resolver: &mut dyn NameResolver) {
        let fullness = (self.objects.len() as f64 / MAX_OBJECTS as f64)
            .max(self.bytes as f64 / self.memory_limit as f64);
        if fullness > 0.75 {
            self.halvings += 1;
            self.objects
                .extract_if(.., |_| self.random.bool())
                .for_each(|object| resolver.release(object.reference));
            self.objects.iter_mut().for_each(|object| object.weight *= 2);
            self.recount();
        } else if fullness < 0.25 {
            self.halvings = self.halvings.saturating_sub(1);
        }
    }

    /// The objects that have survived a garbage collection. Right after a full collection, that is all of them.
    pub fn survivors(&self, is_just_collected: bool) -> impl Iterator<Item = &LiveObject> {
        self.objects.iter().filter(move |object| is_just_collected || object.allocated < self.last_collected)
    }

    pub fn frames(&self) -> impl Iterator<Item = PackedFrame> {
        self.stacks.iter().flat_map(|frames| frames.iter().copied())
    }

    pub fn release_all(&mut self, resolver: &mut dyn NameResolver) {
        self.objects.drain(..).for_each(|object| resolver.release(object.reference));
    }
}
