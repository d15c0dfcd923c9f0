//! The JIT compilers' threads, their queues and their current tasks.

use anyhow::Result;
use foldhash::HashMap;
use jvmprof_model::jit::Compiler;
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::hotspot::Field;
use jvmprof_sampler::memory::Memory;

use super::libjvm::HotSpot;
use super::threads::ThreadList;

/// The search for compiler threads covers at most this many Java threads.
const MAX_THREADS: usize = 100_000;
/// HotSpot's `InvocationEntryBci`: the entry index of a compilation that is no on-stack replacement.
pub const NO_OSR: i32 = -1;

pub struct Compilers {
    list: ThreadList,
    stack_base: u64,
    environment: u64,
    thread_size: u64,
    task: u64,
    task_id: u64,
    task_method: u64,
    task_osr: u64,
    task_tier: Field,
    /// The offset of the length in a `CompileQueue`, which VMStructs omits.
    queue_length: u64,
    /// The offset of the compile queue in each class of thread, by vtable address. It is `None` for a class that is no
    /// compiler thread.
    queue_offsets: HashMap<u64, Option<u64>>,
}

#[derive(Clone, Copy)]
pub struct CompilerThread {
    pub address: u64,
    pub compiler: Compiler,
    queue: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Task {
    pub id: u32,
    pub method: u64,
    pub tier: u8,
    pub is_osr: bool,
}

/// A queue's name is `C1 compile queue`, or the like.
fn compiler_of(memory: &impl Memory, queue: u64) -> Option<Compiler> {
    let name = memory.pointer(queue)?;
    let has_name = |compiler: &Compiler| memory.matches(name, compiler.name().as_bytes());
    Compiler::ALL
        .into_iter()
        .find(has_name)
        .filter(|_| (name..name + 16).any(|at| memory.matches(at, b"ueue\0")))
}

impl Compilers {
    pub fn of(hotspot: &HotSpot) -> Result<Self> {
        let field = |name| hotspot.structs.required(name);
        Ok(Self {
            list: ThreadList::of(&hotspot.structs)?,
            stack_base: field("JavaThread::_stack_base")?,
            environment: field("CompilerThread::_env")?,
            thread_size: hotspot.structs.required_size("CompilerThread")?,
            task: field("ciEnv::_task")?,
            task_id: field("CompileTask::_compile_id")?,
            task_method: field("CompileTask::_method")?,
            task_osr: field("CompileTask::_osr_bci")?,
            task_tier: hotspot.structs.integer("CompileTask::_comp_level")?,
            queue_length: hotspot.structs.release.words_before_queue_length() * WORD,
            queue_offsets: HashMap::default(),
        })
    }

    /// Returns the compiler threads, and the number of Java threads that were examined.
    pub fn threads(&mut self, memory: &impl Memory) -> (Vec<CompilerThread>, usize) {
        let all: Vec<u64> = self.list.iter(memory).take(MAX_THREADS).collect();
        let of_compiler = |&address: &u64| {
            let queue_at = |offset| {
                let queue = memory.pointer(address.wrapping_add(offset))?;
                Some(CompilerThread { address, compiler: compiler_of(memory, queue)?, queue })
            };
            let search = || {
                (self.environment..self.thread_size).step_by(WORD as usize).find(|&at| queue_at(at).is_some())
            };
            queue_at((*self.queue_offsets.entry(memory.pointer(address)?).or_insert_with(search))?)
        };
        (all.iter().filter_map(of_compiler).collect(), all.len())
    }

    pub fn queue_length(&self, memory: &impl Memory, thread: CompilerThread) -> Option<u32> {
        memory.i32(thread.queue + self.queue_length)?.try_into().ok()
    }

    pub fn task(&self, memory: &impl Memory, thread: CompilerThread) -> Option<Task> {
        // The `ciEnv` lies on the thread's stack. The check rejects the garbage in a thread that has ended.
        let base = memory.word(thread.address + self.stack_base)?;
        let environment = memory
            .pointer(thread.address + self.environment)
            .filter(|&at| base.wrapping_sub(at) < 1 << 20)?;
        let task = memory.pointer(environment + self.task)?;
        let read = || {
            Some(Task {
                id: memory.i32(task.wrapping_add(self.task_id))?.try_into().ok()?,
                method: memory.pointer(task + self.task_method)?,
                tier: self.task_tier.read(memory, task).filter(|tier| (1..=4).contains(tier))? as u8,
                is_osr: memory.i32(task + self.task_osr)? != NO_OSR,
            })
        };
        // The JVM reuses a task for another method as soon as this one is done, so two reads must agree.
        read().filter(|&first| {
            read() == Some(first) && memory.word(thread.address + self.environment) == Some(environment)
        })
    }
}
