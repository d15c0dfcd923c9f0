//! Announces threads under the names that they have when they are sampled.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_model::{Event, Sink, Thread, ThreadId, VirtualThread};
use jvmprof_sampler::record::MountedThread;
use jvmprof_sampler::threads::{ThreadKey, Tid};

use crate::Vm;

/// Threads can be renamed at any time, and nothing tells us.
pub(crate) const NAME_LIFETIME: Duration = Duration::from_millis(100);
/// Those that sleep seldom are, and there may be thousands.
pub(crate) const SLEEPERS_NAME_LIFETIME: Duration = Duration::from_secs(10);
/// Stands for the carrier of virtual threads that have none.
const NO_CARRIER: ThreadKey = ThreadKey { tid: Tid(0), serial: 0 };

struct Known {
    id: ThreadId,
    thread: Thread,
    asked: Duration,
}

#[derive(Default)]
pub(crate) struct Threads {
    /// By the kernel's thread, and the id of the virtual thread that it carries.
    known: HashMap<(ThreadKey, Option<u64>), Known>,
    /// Those that are known by no key.
    others: HashMap<Thread, ThreadId>,
    last_id: u32,
}

fn virtual_thread(MountedThread { id, name_is_utf16, name }: MountedThread) -> VirtualThread {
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
    /// The name is asked for anew if that was last done before `fresh`.
    pub fn id(
        &mut self,
        key: ThreadKey,
        mounted: Option<MountedThread>,
        [fresh, now]: [Duration; 2],
        vm: &mut dyn Vm,
        sink: &mut impl Sink,
    ) -> ThreadId {
        if let (NO_CARRIER, Some(mounted)) = (key, mounted) {
            return self.other(&Thread::unmounted(virtual_thread(mounted)), sink);
        }
        let carrier = self.of_kernel_thread(key, [fresh, now], vm, sink);
        let Some(mounted) = mounted else { return carrier };
        let thread = self.describe(key, Some(mounted));
        let key = (key, Some(mounted.id));
        let known = self.known.get(&key).filter(|known| known.thread == thread).map(|known| known.id);
        known.unwrap_or_else(|| self.announce(key, thread, now, sink))
    }

    /// The thread whose [`Self::id`] has just been asked for.
    pub fn describe(&self, key: ThreadKey, mounted: Option<MountedThread>) -> Thread {
        Thread { carried: mounted.map(virtual_thread), ..self.known[&(key, None)].thread.clone() }
    }

    pub fn other(&mut self, thread: &Thread, sink: &mut impl Sink) -> ThreadId {
        self.others.get(thread).copied().unwrap_or_else(|| {
            let id = self.next_id(thread, sink);
            self.others.insert(thread.clone(), id);
            id
        })
    }

    fn of_kernel_thread(
        &mut self,
        key: ThreadKey,
        [fresh, now]: [Duration; 2],
        vm: &mut dyn Vm,
        sink: &mut impl Sink,
    ) -> ThreadId {
        let known = self.known.get_mut(&(key, None));
        if let Some(known) = known.as_ref().filter(|known| known.asked > fresh) {
            return known.id;
        }
        let thread = vm.thread(key);
        if let Some(known) = known.filter(|known| known.thread == thread || thread.name.is_empty()) {
            known.asked = now;
            return known.id;
        }
        self.announce((key, None), thread, now, sink)
    }

    fn next_id(&mut self, thread: &Thread, sink: &mut impl Sink) -> ThreadId {
        self.last_id = self.last_id % (1 << 30) + 1;
        sink.accept(Event::Thread(ThreadId(self.last_id), thread));
        ThreadId(self.last_id)
    }

    fn announce(
        &mut self,
        key: (ThreadKey, Option<u64>),
        thread: Thread,
        now: Duration,
        sink: &mut impl Sink,
    ) -> ThreadId {
        let id = self.next_id(&thread, sink);
        self.known.insert(key, Known { id, thread, asked: now });
        id
    }

    pub fn end_chunk(&mut self) {
        (self.known, self.others) = Default::default();
    }

    pub fn footprint(&self) -> usize {
        let names = (self.known.len() + self.others.len()) * NAME_OVERHEAD;
        footprint::of_map(&self.known) + footprint::of_map(&self.others) + names
    }
}
