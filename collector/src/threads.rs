//! Announces threads under the names that they have when they are sampled.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_profile::footprint::{self, NAME_OVERHEAD};
use jvmprof_profile::{Event, Sink, Thread, ThreadId};
use jvmprof_sampler::threads::ThreadKey;

use crate::Vm;

/// Threads can be renamed at any time, and nothing tells us.
const NAME_LIFETIME: Duration = Duration::from_millis(100);

struct Known {
    id: ThreadId,
    thread: Thread,
    asked: Duration,
}

#[derive(Default)]
pub(crate) struct Threads {
    known: HashMap<ThreadKey, Known>,
    last_id: u32,
}

impl Threads {
    pub fn id(&mut self, key: ThreadKey, now: Duration, vm: &mut impl Vm, sink: &mut impl Sink) -> ThreadId {
        let known = self.known.get_mut(&key);
        if let Some(known) = known.as_ref().filter(|known| now < known.asked + NAME_LIFETIME) {
            return known.id;
        }
        let thread = vm.thread(key);
        if let Some(known) = known.filter(|known| known.thread == thread || thread.name.is_empty()) {
            known.asked = now;
            return known.id;
        }
        self.last_id = self.last_id % (1 << 30) + 1;
        let id = ThreadId(self.last_id);
        sink.accept(Event::Thread(id, &thread));
        self.known.insert(key, Known { id, thread, asked: now });
        id
    }

    pub fn forget(&mut self) {
        self.known = HashMap::default();
    }

    pub fn footprint(&self) -> usize {
        footprint::of_map(&self.known) + self.known.len() * NAME_OVERHEAD
    }
}
