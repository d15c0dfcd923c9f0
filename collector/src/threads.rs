//! Interns threads under the names that they have when they are sampled.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_model::{Event, Sink, Thread, ThreadId, VirtualThread};
use jvmprof_sampler::record::MountedThread;
use jvmprof_sampler::threads::{ThreadKey, Tid};

use crate::NameResolver;
use crate::renames::RenameHistory;

/// A thread's name is read again after this long, because the agent does not see every rename.
pub(crate) const NAME_TTL: Duration = Duration::from_millis(100);
/// A sleeping thread is seldom renamed, and the wall clock may sample thousands of them.
pub(crate) const SLEEPING_NAME_TTL: Duration = Duration::from_secs(10);
/// Stands for the carrier of virtual threads that have none.
const NO_CARRIER: ThreadKey = ThreadKey { tid: Tid(0), serial: 0 };

struct Entry {
    id: ThreadId,
    thread: Thread,
    resolved_at: Duration,
}

#[derive(Default)]
pub(crate) struct ThreadNames {
    /// The key is the OS thread, and the id of the virtual thread that is mounted on it.
    known: HashMap<(ThreadKey, Option<u64>), Entry>,
    /// Unmounted virtual threads, renamed threads, and the threads that allocated live objects.
    without_key: HashMap<Thread, ThreadId>,
    pub renames: RenameHistory,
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

impl ThreadNames {
    /// Returns the id of the thread under its name at `time`. Reads the thread's name again if it was last read before
    /// `stale_before`.
    pub fn id(
        &mut self,
        key: ThreadKey,
        mounted: Option<MountedThread>,
        [time, stale_before, now]: [Duration; 3],
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> ThreadId {
        if let (NO_CARRIER, Some(mounted)) = (key, mounted) {
            return self.intern_without_key(&Thread::unmounted(virtual_thread(mounted)), sink);
        }
        let carrier = self.of_kernel_thread(key, [stale_before, now], resolver, sink);
        let carrier = self.under_name_at(key, time, sink).unwrap_or(carrier);
        let Some(mounted) = mounted else { return carrier };
        let thread = self.describe(key, Some(mounted));
        let key = (key, Some(mounted.id));
        let known = self.known.get(&key).filter(|known| known.thread == thread).map(|known| known.id);
        known.unwrap_or_else(|| self.intern(key, thread, now, sink))
    }

    /// Whether [`Self::id`] would read the thread's name.
    pub fn is_stale(&self, key: ThreadKey, stale_before: Duration) -> bool {
        self.fresh_id(key, stale_before).is_none()
    }

    fn fresh_id(&self, key: ThreadKey, stale_before: Duration) -> Option<ThreadId> {
        self.known.get(&(key, None)).filter(|known| known.resolved_at > stale_before).map(|known| known.id)
    }

    /// Describes a thread. [`Self::id`] must have been called for it in this chunk.
    pub fn describe(&self, key: ThreadKey, mounted: Option<MountedThread>) -> Thread {
        Thread { carried: mounted.map(virtual_thread), ..self.known[&(key, None)].thread.clone() }
    }

    pub fn intern_without_key(&mut self, thread: &Thread, sink: &mut impl Sink) -> ThreadId {
        self.without_key.get(thread).copied().unwrap_or_else(|| {
            let id = self.next_id(thread, sink);
            self.without_key.insert(thread.clone(), id);
            id
        })
    }

    /// Returns `None` if the known name of the thread is right for `time`.
    fn under_name_at(&mut self, key: ThreadKey, time: Duration, sink: &mut impl Sink) -> Option<ThreadId> {
        let name = self.renames.name_at(key, time)?;
        let known = self.known.get(&(key, None)).filter(|known| *known.thread.name != **name)?;
        let (thread, resolved_at) = (Thread::new(key.tid.0, name, known.thread.java_id), known.resolved_at);
        let id = self.intern_without_key(&thread, sink);
        self.known.insert((key, None), Entry { id, thread, resolved_at });
        Some(id)
    }

    /// Ends the round that began at `now`. A thread whose renames have expired has its name read again.
    pub fn end_round(&mut self, now: Duration) {
        self.renames.expire(now, |key| {
            self.known.entry((key, None)).and_modify(|known| known.resolved_at = Duration::ZERO);
        });
    }

    fn of_kernel_thread(
        &mut self,
        key: ThreadKey,
        [stale_before, now]: [Duration; 2],
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> ThreadId {
        if let Some(id) = self.fresh_id(key, stale_before) {
            return id;
        }
        let thread = resolver.thread(key);
        // That name may come from a rename during this round.
        self.renames.extend(resolver.take_renames());
        let known = self.known.get_mut(&(key, None));
        if let Some(known) = known.filter(|known| known.thread == thread || thread.name.is_empty()) {
            known.resolved_at = now;
            return known.id;
        }
        self.intern((key, None), thread, now, sink)
    }

    fn next_id(&mut self, thread: &Thread, sink: &mut impl Sink) -> ThreadId {
        self.last_id = self.last_id % (1 << 30) + 1;
        sink.accept(Event::Thread(ThreadId(self.last_id), thread));
        ThreadId(self.last_id)
    }

    fn intern(
        &mut self,
        key: (ThreadKey, Option<u64>),
        thread: Thread,
        now: Duration,
        sink: &mut impl Sink,
    ) -> ThreadId {
        let id = self.next_id(&thread, sink);
        self.known.insert(key, Entry { id, thread, resolved_at: now });
        id
    }

    pub fn end_chunk(&mut self) {
        (self.known, self.without_key) = Default::default();
    }

    pub fn footprint(&self) -> usize {
        let names = (self.known.len() + self.without_key.len()) * NAME_OVERHEAD;
        footprint::of_map(&self.known) + footprint::of_map(&self.without_key) + names
    }
}
