//! The threads of one run, with their triggers and names.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use jvmprof_collector::ThreadRename;
use jvmprof_jvm::java::Weak;
use jvmprof_model::Thread;
use jvmprof_sampler::clock;
use jvmprof_sampler::jvm::JavaThread;
use jvmprof_sampler::payload::{LockOwner, SampleKind};
use jvmprof_sampler::session::Session;
use jvmprof_sampler::threads::{ThreadKey, ThreadSlot, Tid};
use jvmprof_sampler::trigger::{SamplingPlan, Trigger};

use super::slots::Slots;
use crate::warnings::Warnings;

/// At most this many renames wait for the collector, which is woken when there are a quarter as many.
const MAX_QUEUED_RENAMES: usize = 1 << 14;

/// Another thread or a signal handler holds the thread's trigger. Nothing has been changed.
pub(super) struct TriggerBusy;

#[derive(Clone)]
pub(super) enum ThreadName {
    /// The name is read from this `java.lang.Thread` when it is needed.
    InJava(Arc<Weak>),
    Known(Thread),
}

struct Entry {
    slot: &'static ThreadSlot,
    name: Option<ThreadName>,
    java_id: Option<u64>,
    /// The name of a Java thread at its start, or from its last rename.
    last_name: Option<Arc<str>>,
    /// Whether a wait for the trigger has timed out. Such a slot may still be armed, and is not reused.
    is_stuck: bool,
}

pub(super) struct Registry {
    slots: &'static Slots,
    session: Arc<Session>,
    warnings: Arc<Warnings>,
    /// `None` while threads get no trigger: under the process-wide timer, and once sampling has stopped.
    plan: Option<SamplingPlan>,
    is_stopping: bool,
    threads: HashMap<Tid, Entry>,
    /// The names of the threads that ended during the collector's current round and the two rounds before.
    ended: [HashMap<ThreadKey, ThreadName>; 3],
    /// The same ended threads, by the ids under which they appear as lock owners.
    ended_owners: [HashMap<LockOwner, ThreadKey>; 3],
    by_java_id: HashMap<u64, Tid>,
    renames: Vec<ThreadRename>,
    last_serial: u32,
    /// Counts the changes to the set of threads.
    version: u64,
}

impl Registry {
    pub fn new(slots: &'static Slots, session: Arc<Session>, warnings: Arc<Warnings>) -> Self {
        Self {
            slots,
            session,
            warnings,
            plan: None,
            is_stopping: false,
            threads: HashMap::default(),
            ended: Default::default(),
            ended_owners: Default::default(),
            by_java_id: HashMap::default(),
            renames: Vec::new(),
            last_serial: 0,
            version: 0,
        }
    }

    /// Frees the slots. The triggers must have been disarmed.
    pub fn close(self) {
        for (&tid, entry) in &self.threads {
            self.free_slot(tid, entry);
        }
    }

    fn free_slot(&self, tid: Tid, entry: &Entry) {
        self.slots.table.remove(tid);
        if !entry.is_stuck {
            self.slots.release(entry.slot);
        }
    }

    /// Returns `None` if the thread is unknown, or is still stuck.
    fn with_trigger<R>(
        &mut self,
        tid: Tid,
        change: impl FnOnce(&mut Trigger) -> R,
    ) -> Result<Option<R>, TriggerBusy> {
        let Some(entry) = self.threads.get_mut(&tid) else { return Ok(None) };
        let result = entry.slot.try_with(change);
        if result.is_none() && !entry.is_stuck {
            return Err(TriggerBusy);
        }
        entry.is_stuck = result.is_none();
        Ok(result)
    }

    /// Makes later calls skip the thread's trigger while it is busy.
    pub fn mark_stuck(&mut self, tid: Tid) {
        if let Some(entry) = self.threads.get_mut(&tid) {
            entry.is_stuck = true;
            self.warnings
                .push(format!("thread {} is stuck in a signal handler, so its samples are lost", tid.0));
        }
    }

    pub fn len(&self) -> usize {
        self.threads.len()
    }

    pub fn tids(&self) -> Vec<Tid> {
        self.threads.keys().copied().collect()
    }

    /// Returns the threads to arm again. A run that is stopping takes no new plan.
    pub fn set_plan(&mut self, plan: SamplingPlan) -> Vec<Tid> {
        self.plan = Some(plan).filter(|_| !self.is_stopping);
        self.tids()
    }

    /// Returns the threads to disarm.
    pub fn stop_arming(&mut self) -> Vec<Tid> {
        (self.plan, self.is_stopping) = (None, true);
        self.tids()
    }

    pub fn arm(&mut self, tid: Tid) -> Result<(), TriggerBusy> {
        if let Some(plan) = self.plan
            && let Some(outcome) = self.with_trigger(tid, |trigger| trigger.arm(tid, plan))?
        {
            self.session.record_error(outcome);
        }
        Ok(())
    }

    pub fn adopt_counter(
        &mut self,
        tid: Tid,
        plan: SamplingPlan,
        fd: i32,
        period: u64,
    ) -> Result<(), TriggerBusy> {
        if !self.is_stopping
            && let Some(outcome) = self.with_trigger(tid, |trigger| trigger.adopt(tid, plan, fd, period))?
        {
            let count = |undelivered| self.session.count_undelivered(tid, undelivered);
            self.session.record_error(outcome.map(count));
        }
        Ok(())
    }

    pub fn disarm(&mut self, tid: Tid) -> Result<(), TriggerBusy> {
        let undelivered = self.with_trigger(tid, Trigger::disarm)?;
        if let Some(entry) = self.threads.get(&tid) {
            self.session.count_undelivered(tid, undelivered.unwrap_or(0));
            self.session.count_dropped(SampleKind::Wall, entry.slot.wall_due.swap(0, Ordering::Relaxed));
        }
        Ok(())
    }

    fn next_serial(&mut self) -> u32 {
        self.version += 1;
        self.last_serial = self.last_serial % u32::MAX + 1;
        self.last_serial
    }

    /// Returns whether the thread was added. The caller then arms it.
    pub fn add_if_unknown(&mut self, tid: Tid) -> bool {
        let is_unknown = !self.threads.contains_key(&tid);
        if is_unknown {
            let slot = self.slots.take();
            slot.serial.store(self.next_serial(), Ordering::Relaxed);
            slot.java_thread.store(0, Ordering::Relaxed);
            slot.java_id.store(0, Ordering::Relaxed);
            slot.wall_due.store(0, Ordering::Relaxed);
            self.slots.table.insert(tid, slot);
            self.threads
                .insert(tid, Entry { slot, name: None, java_id: None, last_name: None, is_stuck: false });
        }
        is_unknown
    }

    pub fn remove(&mut self, tid: Tid, os_name: impl FnOnce() -> String) -> Result<(), TriggerBusy> {
        self.disarm(tid)?;
        let Some(entry) = self.threads.remove(&tid) else { return Ok(()) };
        let key = ThreadKey { tid, serial: entry.slot.serial.load(Ordering::Relaxed) };
        if let Some(id) = entry.java_id {
            self.by_java_id.remove(&id);
            self.ended_owners[0].extend([(LockOwner::Thread(tid), key), (LockOwner::JavaThread(id), key)]);
        }
        self.version += 1;
        self.free_slot(tid, &entry);
        let name = entry.name.unwrap_or_else(|| ThreadName::Known(Thread::new(tid.0, &os_name(), None)));
        self.ended[0].insert(key, name);
        Ok(())
    }

    /// Returns the name that was replaced.
    ///
    /// One kernel thread can run several Java threads in turn: `main` later becomes `DestroyJavaVM`. Each Java thread
    /// gets its own serial, so that samples stay with the right one.
    pub fn set_name(&mut self, tid: Tid, name: ThreadName) -> Option<ThreadName> {
        let serial = self.next_serial();
        let Some(entry) = self.threads.get_mut(&tid) else { return Some(name) };
        match entry.name.replace(name) {
            Some(ended @ ThreadName::Known(_)) => self.ended[0]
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

    pub fn set_first_name(&mut self, tid: Tid, name: Option<Arc<str>>) {
        self.threads.entry(tid).and_modify(|entry| entry.last_name = name);
    }

    /// Queues the rename of a running platform thread for the collector.
    pub fn rename(&mut self, java_id: u64, new_name: Arc<str>) -> Option<()> {
        let tid = *self.by_java_id.get(&java_id)?;
        let old_name = self.threads.get_mut(&tid)?.last_name.replace(new_name.clone())?;
        if self.renames.len() >= MAX_QUEUED_RENAMES {
            self.warnings.push(
                "threads are renamed faster than jvmprof can follow, so some samples have a thread's earlier or later name".into(),
            );
        } else if old_name != new_name {
            self.renames.push(ThreadRename {
                thread: self.slots.table.key(tid),
                time: clock::now(),
                old_name,
                new_name,
            });
            if self.renames.len() == MAX_QUEUED_RENAMES / 4 {
                self.session.wake_collector();
            }
        }
        Some(())
    }

    pub fn take_renames(&mut self) -> Vec<ThreadRename> {
        mem::take(&mut self.renames)
    }

    /// Returns all threads if the set has changed since `version`, and updates `version`.
    pub fn changed_since(&self, version: &mut u64) -> Option<Vec<(ThreadKey, &'static ThreadSlot)>> {
        (mem::replace(version, self.version) != self.version).then(|| {
            self.threads.iter().map(|(&tid, entry)| (self.slots.table.key(tid), entry.slot)).collect()
        })
    }

    pub fn find_java_thread(&self, java_id: u64) -> Option<(ThreadKey, &'static ThreadSlot)> {
        let tid = *self.by_java_id.get(&java_id)?;
        Some((self.slots.table.key(tid), self.threads.get(&tid)?.slot))
    }

    pub fn key_of(&self, owner: LockOwner) -> Option<ThreadKey> {
        let alive = match owner {
            LockOwner::Unknown => return None,
            LockOwner::Thread(tid) => Some(tid).filter(|tid| self.threads.contains_key(tid)),
            LockOwner::JavaThread(id) => self.by_java_id.get(&id).copied(),
        };
        let has_ended = || self.ended_owners.iter().find_map(|owners| owners.get(&owner)).copied();
        alive.map(|tid| self.slots.table.key(tid)).or_else(has_ended)
    }

    fn alive(&self, key: ThreadKey) -> Option<&Entry> {
        self.threads.get(&key.tid).filter(|entry| entry.slot.serial.load(Ordering::Relaxed) == key.serial)
    }

    /// A live Java thread, under its name at its start or from the last rename that was reported.
    pub fn last_java_thread(&self, key: ThreadKey) -> Option<Thread> {
        let entry = self.alive(key)?;
        Some(Thread::new(key.tid.0, entry.last_name.as_ref()?, entry.java_id))
    }

    pub fn name_of(&self, key: ThreadKey) -> Option<ThreadName> {
        self.alive(key)
            .map_or_else(|| self.ended.iter().find_map(|ended| ended.get(&key)), |entry| entry.name.as_ref())
            .cloned()
    }

    /// Starts a new round, and returns the names that have expired.
    pub fn expire_ended(&mut self) -> HashMap<ThreadKey, ThreadName> {
        self.ended_owners.rotate_right(1);
        self.ended_owners[0].clear();
        self.ended.rotate_right(1);
        mem::take(&mut self.ended[0])
    }
}
