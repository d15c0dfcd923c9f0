//! Reads the owner of a monitor without a safepoint. The answer may be out of date at once.

use anyhow::Result;
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::jvm::{JavaThread, Jvm};
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::payload::LockOwner;

use super::libjvm::HotSpot;
use super::threads::ThreadList;

/// The low bits of an object's header when the rest points to its monitor.
const INFLATED: u64 = 2;
/// The owner field of a monitor that a contending thread has inflated while the lock was held.
const ANONYMOUS: u64 = 1;
/// Java thread ids start here; smaller values in the owner field are markers.
const FIRST_ID: u64 = 3;
const MAX_THREADS: usize = 20_000;
const LOCK_STACK_CAPACITY: u64 = 8;

pub struct Monitors {
    pending: u64,
    owner: u64,
    /// Since JDK 24 the owner field holds a Java thread id, and a `JavaThread` has that of the thread that it is running at
    /// this offset. Before, the field holds the `JavaThread` or an address in that thread's stack.
    id_of_thread: Option<u64>,
    stack_locker: Option<u64>,
    /// The offset of the weak handle to the monitor's object. It is read only in JDKs that have lock stacks.
    object: Option<u64>,
    threads: ThreadList,
    stack: [u64; 2],
    /// The offsets of `LockStack::_top` and `LockStack::_base` in a `JavaThread`.
    lock_stack: Option<[u64; 2]>,
}

impl Monitors {
    pub fn of(HotSpot { structs, .. }: &HotSpot) -> Result<Self> {
        let field = |name| structs.field(name);
        let lock_stack =
            |start| Some([start + field("LockStack::_top")?, start + field("LockStack::_base[0]")?]);
        Ok(Self {
            pending: structs.required("JavaThread::_current_pending_monitor")?,
            owner: structs.required("ObjectMonitor::_owner")?,
            id_of_thread: field("JavaThread::_monitor_owner_id"),
            stack_locker: field("ObjectMonitor::_stack_locker"),
            object: field("ObjectMonitor::_object"),
            threads: ThreadList::of(structs)?,
            stack: structs.all(["JavaThread::_stack_base", "JavaThread::_stack_size"])?,
            lock_stack: field("JavaThread::_lock_stack").and_then(lock_stack),
        })
    }

    fn find_thread(&self, memory: &impl Memory, matches: impl Fn(&u64) -> bool) -> Option<u64> {
        self.threads.iter(memory).take(MAX_THREADS).find(matches)
    }

    fn has_on_stack(&self, memory: &impl Memory, thread: u64, address: u64) -> bool {
        let [base, size] = self.stack.map(|field| memory.word(thread.wrapping_add(field)).unwrap_or(0));
        base.wrapping_sub(address) < size
    }

    fn has_locked(&self, memory: &impl Memory, thread: u64, object: u64) -> bool {
        self.lock_stack.is_some_and(|[top, first]| {
            let end = memory
                .bytes(thread.wrapping_add(top), 4)
                .unwrap_or(0)
                .min(first + LOCK_STACK_CAPACITY * WORD);
            (first..end)
                .step_by(WORD as usize)
                .any(|slot| memory.word(thread.wrapping_add(slot)) == Some(object))
        })
    }

    /// The monitor that the thread with this `JavaThread` is waiting to enter.
    pub fn pending(&self, memory: &impl Memory, thread: u64) -> Option<u64> {
        memory.pointer(thread.wrapping_add(self.pending))
    }

    /// The monitor of `object`, for which the thread with the JNI environment `env` is about to wait. It stays valid
    /// during that wait.
    pub fn contended(&self, memory: &impl Memory, env: u64, object: u64) -> Option<u64> {
        let in_header =
            || memory.word(object).filter(|header| header & 3 == INFLATED).map(|header| header & !3);
        self.pending(memory, env - Jvm::published()?.env_offset).or_else(in_header)
    }

    /// Returns the owner of `monitor`. The caller may know the address of its `object`.
    pub fn owner(
        &self,
        hotspot: &HotSpot,
        memory: &impl Memory,
        monitor: u64,
        object: Option<u64>,
    ) -> Option<LockOwner> {
        let jvm = Jvm::published()?;
        let on_stack =
            |address| self.find_thread(memory, |&thread| self.has_on_stack(memory, thread, address));
        let thread = match memory.pointer(monitor.wrapping_add(self.owner))? {
            ANONYMOUS => match self.stack_locker.and_then(|field| memory.pointer(monitor + field)) {
                Some(address) => on_stack(address)?,
                None => {
                    let object =
                        object.or_else(|| memory.pointer(memory.pointer(monitor + self.object?)?))?;
                    self.find_thread(memory, |&thread| self.has_locked(memory, thread, object))?
                }
            },
            ..FIRST_ID => return None,
            id if self.id_of_thread.is_some() => return Some(LockOwner::JavaThread(id)),
            thread if memory.word(thread.wrapping_add(jvm.env_offset)) == Some(jvm.jni_functions) => thread,
            address => on_stack(address)?,
        };
        match self.id_of_thread {
            Some(field) => memory.word(thread.wrapping_add(field)).map(LockOwner::JavaThread),
            None => hotspot.tid_of(memory, JavaThread(thread)).map(LockOwner::Thread),
        }
    }

    /// Whether the monitor still has the owner that held its object's lock when it was inflated.
    pub fn has_first_owner(&self, memory: &impl Memory, monitor: u64) -> bool {
        memory.word(monitor.wrapping_add(self.owner)) == Some(ANONYMOUS)
    }
}
