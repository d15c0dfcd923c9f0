//! The JVM's list of its Java threads.

use anyhow::Result;
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::memory::Memory;

use super::structs::VmStructs;

pub(super) enum ThreadList {
    /// The address of the pointer to the first thread, and the offset of each thread's link to the next.
    Linked { first: u64, next: u64 },
    /// The address of the pointer to the `ThreadsList`, and the offsets of its length and its array.
    Array { list: u64, length: u64, threads: u64 },
}

impl ThreadList {
    pub fn of(structs: &VmStructs) -> Result<Self> {
        if let Ok([first, next]) = structs.all(["Threads::_thread_list", "JavaThread::_next"]) {
            return Ok(Self::Linked { first, next });
        }
        let [list, length, threads] = structs.all([
            "ThreadsSMRSupport::_java_thread_list",
            "ThreadsList::_length",
            "ThreadsList::_threads",
        ])?;
        Ok(Self::Array { list, length, threads })
    }

    /// Returns the address of each thread. The JVM may change its list during the read, and then some threads are
    /// missing, or the list has no end.
    pub fn iter(&self, memory: &impl Memory) -> impl Iterator<Item = u64> {
        let (linked, array) = match *self {
            Self::Linked { first, next } => {
                let next = move |thread: &u64| memory.pointer(thread.wrapping_add(next));
                (Some(std::iter::successors(memory.pointer(first), next)), None)
            }
            Self::Array { list, length, threads } => {
                let read = |list: u64| {
                    let (count, first) = (memory.bytes(list + length, 4)?, memory.pointer(list + threads)?);
                    Some((0..count).map_while(move |index| memory.pointer(first.wrapping_add(index * WORD))))
                };
                (None, memory.pointer(list).and_then(read))
            }
        };
        linked.into_iter().flatten().chain(array.into_iter().flatten())
    }
}
