//! The threads of the current run.
//!
//! Never enter the JVM under this lock: the JVM starts GC threads inside safepoints, and those need it.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use jvmprof_model::Thread;
use jvmprof_sampler::Errno;
use jvmprof_sampler::jvm::JavaThread;
use jvmprof_sampler::payload::{LockOwner, SampleKind};
use jvmprof_sampler::session::Session;
use jvmprof_sampler::threads::{Slot, ThreadKey, ThreadTable, Tid};
use jvmprof_sampler::trigger::{Plan, Trigger};

use crate::jvmti::Weak;
use crate::sync::lock;

#[derive(Clone)]
pub(super) enum Name {
    /// Ask this `java.lang.Thread`.
    InJava(Arc<Weak>),
    Known(Thread),
}

struct Entry {
    slot: &'static Slot,
    name: Option<Name>,
    java_id: Option<u64>,
}

pub(super) struct Registry {
    table: &'static ThreadTable,
    session: Arc<Session>,
    /// `None` while threads get no trigger: under the process-wide timer, and once sampling has stopped.
    plan: Option<Plan>,
    threads: HashMap<Tid, Entry>,
    /// The names of threads that ended during this round of the collector, and the two before.
    ended: [HashMap<ThreadKey, Name>; 3],
    /// The same threads, as the owners of locks know them.
    ended_owners: [HashMap<LockOwner, ThreadKey>; 3],
    by_java_id: HashMap<u64, Tid>,
    last_serial: u32,
    /// Counts the changes to the set of threads.
    version: u64,
}

static REGISTRY: Mutex<Option<Registry>> = Mutex::new(None);
static SPARE_SLOTS: Mutex<Vec<&'static Slot>> = Mutex::new(Vec::new());
/// Lets hooks pass by the lock. It is cleared in a forked child, where the lock may be held for ever.
static OPEN: AtomicBool = AtomicBool::new(false);

pub fn table() -> Result<&'static ThreadTable, Errno> {
    static TABLE: OnceLock<Result<ThreadTable, Errno>> = OnceLock::new();
    extern "C" fn in_child() {
        OPEN.store(false, Ordering::Release);
    }
    let table = TABLE.get_or_init(|| {
        // SAFETY: the handler only stores a flag, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        ThreadTable::new()
    });
    table.as_ref().map_err(|errno| *errno)
}

pub fn is_open() -> bool {
    OPEN.load(Ordering::Acquire)
}

pub fn open(table: &'static ThreadTable, session: Arc<Session>, plan: Option<Plan>) {
    let registry = Registry {
        table,
        session,
        plan,
        threads: HashMap::default(),
        ended: Default::default(),
        ended_owners: Default::default(),
        by_java_id: HashMap::default(),
        last_serial: 0,
        version: 0,
    };
    *lock(&REGISTRY) = Some(registry);
    OPEN.store(true, Ordering::Release);
}

/// Stops every trigger, runs `collect` while names can still be had, and forgets all threads.
pub fn close(collect: impl FnOnce()) {
    let tids = with_registry(|registry| {
        registry.plan = None;
        registry.tids()
    });
    for tid in tids.unwrap_or_default() {
        with_registry(|registry| registry.disarm(tid));
    }
    collect();
    OPEN.store(false, Ordering::Release);
    let Some(registry) = lock(&REGISTRY).take() else { return };
    for (&tid, entry) in &registry.threads {
        registry.table.remove(tid);
        lock(&SPARE_SLOTS).push(entry.slot);
    }
}

/// `None` if no run is on. What `work` returns is dropped outside the lock.
pub(super) fn with_registry<R>(work: impl FnOnce(&mut Registry) -> R) -> Option<R> {
    is_open().then(|| lock(&REGISTRY).as_mut().map(work)).flatten()
}

/// Waits for the thread's handler, if one is running. That never waits for us.
fn with_trigger<R>(slot: &Slot, mut change: impl FnMut(&mut Trigger) -> R) -> R {
    loop {
        match slot.try_with(&mut change) {
            Some(result) => return result,
            None => std::thread::sleep(std::time::Duration::from_micros(20)),
        }
    }
}

impl Registry {
    pub fn len(&self) -> usize {
        self.threads.len()
    }

    pub fn tids(&self) -> Vec<Tid> {
        self.threads.keys().copied().collect()
    }

    pub fn set_plan(&mut self, plan: Plan) -> Vec<Tid> {
        // A run that is stopping stays stopped, and a later run has a plan of its own.
        let current = self.plan.as_mut().filter(|current| **current == Plan { counters: None, ..plan });
        current.map(|current| *current = plan).map_or_else(Vec::new, |()| self.tids())
    }

    pub fn arm(&self, tid: Tid) {
        if let Some((entry, plan)) = self.threads.get(&tid).zip(self.plan) {
            self.session.note(with_trigger(entry.slot, |trigger| trigger.arm(tid, plan)));
        }
    }

    fn disarm(&self, tid: Tid) {
        if let Some(entry) = self.threads.get(&tid) {
            self.session.count_dropped(
                SampleKind::Execution,
                with_trigger(entry.slot, |trigger| trigger.disarm(tid)),
            );
            self.session.count_dropped(SampleKind::Wall, entry.slot.wall_due.swap(0, Ordering::Relaxed));
        }
    }

    fn next_serial(&mut self) -> u32 {
        self.version += 1;
        self.last_serial = self.last_serial % u32::MAX + 1;
        self.last_serial
    }

    /// Adds a new thread, in place of any earlier one with its id.
    pub fn add(&mut self, tid: Tid) {
        self.remove(tid, String::new);
        self.add_if_unknown(tid);
    }

    pub fn add_if_unknown(&mut self, tid: Tid) {
        if !self.threads.contains_key(&tid) {
            let slot = lock(&SPARE_SLOTS).pop().unwrap_or_else(|| Box::leak(Box::default()));
            slot.serial.store(self.next_serial(), Ordering::Relaxed);
            slot.java_thread.store(0, Ordering::Relaxed);
            slot.java_id.store(0, Ordering::Relaxed);
            slot.wall_due.store(0, Ordering::Relaxed);
            self.table.insert(tid, slot);
            self.threads.insert(tid, Entry { slot, name: None, java_id: None });
            self.arm(tid);
        }
    }

    pub fn remove(&mut self, tid: Tid, os_name: impl FnOnce() -> String) {
        self.disarm(tid);
        let Some(Entry { slot, name, java_id, .. }) = self.threads.remove(&tid) else { return };
        if let Some(id) = java_id {
            self.by_java_id.remove(&id);
            self.ended_owners[0].extend(
                [LockOwner::Thread(tid), LockOwner::JavaThread(id)].map(|owner| (owner, self.table.key(tid))),
            );
        }
        self.version += 1;
        self.table.remove(tid);
        let name = name.unwrap_or_else(|| Name::Known(Thread::new(tid.0, &os_name(), None)));
        self.ended[0].insert(ThreadKey { tid, serial: slot.serial.load(Ordering::Relaxed) }, name);
        lock(&SPARE_SLOTS).push(slot);
    }

    /// Returns the name that was replaced.
    ///
    /// One thread of the kernel's can be several Java threads in turn, as `main` is `DestroyJavaVM` later.
    /// Each gets its own serial, so that samples stay with the one that they were taken of.
    pub fn set_name(&mut self, tid: Tid, name: Name) -> Option<Name> {
        let serial = self.next_serial();
        let Some(entry) = self.threads.get_mut(&tid) else { return Some(name) };
        match entry.name.replace(name) {
            Some(ended @ Name::Known(_)) => self.ended[0]
                .insert(ThreadKey { tid, serial: entry.slot.serial.swap(serial, Ordering::Relaxed) }, ended),
            replaced => replaced,
        }
    }

    pub fn set_java_thread(&mut self, tid: Tid, JavaThread(address): JavaThread, java_id: u64) {
        if let Some(entry) = self.threads.get_mut(&tid) {
            entry.slot.java_thread.store(address, Ordering::Relaxed);
            entry.slot.java_id.store(java_id, Ordering::Relaxed);
            entry.java_id.replace(java_id).map(|earlier| self.by_java_id.remove(&earlier));
            self.by_java_id.insert(java_id, tid);
        }
    }

    /// All threads, unless they are still those of `version`, which is brought up to date.
    pub fn changed_since(&self, version: &mut u64) -> Option<Vec<(ThreadKey, &'static Slot)>> {
        (mem::replace(version, self.version) != self.version)
            .then(|| self.threads.iter().map(|(&tid, entry)| (self.table.key(tid), entry.slot)).collect())
    }

    pub fn key_of(&self, owner: LockOwner) -> Option<ThreadKey> {
        let alive = match owner {
            LockOwner::Unknown => return None,
            LockOwner::Thread(tid) => Some(tid).filter(|tid| self.threads.contains_key(tid)),
            LockOwner::JavaThread(id) => self.by_java_id.get(&id).copied(),
        };
        let has_ended = || self.ended_owners.iter().find_map(|owners| owners.get(&owner)).copied();
        alive.map(|tid| self.table.key(tid)).or_else(has_ended)
    }

    pub fn name_of(&self, key: ThreadKey) -> Option<Name> {
        let alive = self
            .threads
            .get(&key.tid)
            .filter(|entry| entry.slot.serial.load(Ordering::Relaxed) == key.serial);
        alive
            .map_or_else(|| self.ended.iter().find_map(|ended| ended.get(&key)), |entry| entry.name.as_ref())
            .cloned()
    }

    /// Returns the oldest names of ended threads.
    pub fn age(&mut self) -> HashMap<ThreadKey, Name> {
        self.ended_owners.rotate_right(1);
        self.ended_owners[0].clear();
        self.ended.rotate_right(1);
        mem::take(&mut self.ended[0])
    }
}
