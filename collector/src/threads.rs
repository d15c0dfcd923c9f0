//! Announces threads under the names that they have when they are sampled.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_profile::footprint::{self, NAME_OVERHEAD};
use jvmprof_profile::{Event, Sink, Thread, ThreadId, VirtualThread};
use jvmprof_sampler::record::Mounted;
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
    /// By the kernel's thread, and the id of the virtual thread that it carries.
    known: HashMap<(ThreadKey, Option<u64>), Known>,
    last_id: u32,
}

fn virtual_thread(Mounted { id, name_is_utf16, name }: Mounted) -> VirtualThread {
    let name = if name_is_utf16 {
        let bytes: Vec<u8> = name.iter().collect();
        String::from_utf16_lossy(
            &bytes.as_chunks().0.iter().map(|&unit| u16::from_ne_bytes(unit)).collect::<Vec<_>>(),
        )
    } else {
        name.iter().map(char::from).collect()
    };
    VirtualThread { id, name: name.into() }
}

impl Threads {
    pub fn id(
        &mut self,
        key: ThreadKey,
        mounted: Option<Mounted>,
        now: Duration,
        vm: &mut impl Vm,
        sink: &mut impl Sink,
    ) -> ThreadId {
        let carrier = self.of_kernel_thread(key, now, vm, sink);
        let Some(mounted) = mounted else { return carrier };
        let thread =
            Thread { carried: Some(virtual_thread(mounted)), ..self.known[&(key, None)].thread.clone() };
        let key = (key, Some(mounted.id));
        let known = self.known.get(&key).filter(|known| known.thread == thread).map(|known| known.id);
        known.unwrap_or_else(|| self.announce(key, thread, now, sink))
    }

    fn of_kernel_thread(
        &mut self,
        key: ThreadKey,
        now: Duration,
        vm: &mut impl Vm,
        sink: &mut impl Sink,
    ) -> ThreadId {
        let known = self.known.get_mut(&(key, None));
        if let Some(known) = known.as_ref().filter(|known| now < known.asked + NAME_LIFETIME) {
            return known.id;
        }
        let thread = vm.thread(key);
        if let Some(known) = known.filter(|known| known.thread == thread || thread.name.is_empty()) {
            known.asked = now;
            return known.id;
        }
        self.announce((key, None), thread, now, sink)
    }

    fn announce(
        &mut self,
        key: (ThreadKey, Option<u64>),
        thread: Thread,
        now: Duration,
        sink: &mut impl Sink,
    ) -> ThreadId {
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
