//! Polls the compiler threads and the code cache, and paces each part of that work.

use std::time::Duration;

use anyhow::Result;
use jvmprof_jvm::hotspot::PerfData;
use jvmprof_jvm::hotspot::compilers::{CompilerThread, Compilers, Task};
use jvmprof_jvm::hotspot::nmethods::NmethodReader;
use jvmprof_jvm::method::java_text;
use jvmprof_model::jit::{Compilation, Compiler, Deopt, DeoptKind, JitEvent, Text, method_name};
use jvmprof_sampler::clock;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::jvm::{JavaThread, Jvm};
use jvmprof_sampler::memory::{GuardedMemory, Memory};

use super::nmethod_tracker::{CodeChange, NmethodTracker};
use super::tasks::CompileTasks;
use crate::process;
use crate::vm::Vm;

const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(1);
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The compilers count as busy for this long after their last observed activity.
const BUSY_GRACE_PERIOD: Duration = Duration::from_millis(50);
const QUEUE_PERIOD: Duration = Duration::from_millis(10);
const MIN_FULL_SCAN_INTERVAL: Duration = Duration::from_millis(100);
/// The pause for each block or thread that was read, which takes about 0.1 µs. In an idle JVM the pause is ten times as
/// long.
const BACKOFF_PER_READ: Duration = Duration::from_micros(20);
/// At most this many events are queued between two flushes; later ones are dropped.
const MAX_QUEUED: usize = 100_000;
const TOTAL_COMPILES: &str = "sun.ci.totalCompiles";

/// The time at which each part of a poll is next due.
#[derive(Default)]
struct Schedule {
    gaps: Duration,
    scan: Duration,
    threads: Duration,
    queues: Duration,
}

pub struct CompilerPoller {
    vm: &'static Vm,
    memory: GuardedMemory,
    compilers: Compilers,
    threads: Vec<CompilerThread>,
    nmethods: NmethodTracker,
    tasks: CompileTasks,
    /// Whether the next poll is the first in a running JVM, whose existing code predates the run.
    is_attaching: bool,
    full_scans: u64,
    due: Schedule,
    last_busy: Duration,
    /// For each compile queue: its peak length since the last report, and the last length reported.
    lengths: [[Option<u32>; 2]; 2],
    /// The JVM's count of compilations when the run began.
    initial_count: u64,
    reported_count: u64,
    /// The free bytes in the code cache that were last reported.
    free: u64,
    events: Vec<JitEvent>,
}

fn name_of(memory: &impl Memory, layout: &Layout, method: u64) -> Option<Text> {
    let names = layout.methods.names(memory, &layout.methods.at(memory, method)?)?;
    let [class, name, descriptor] =
        names.map(|bytes| bytes.map(|at| memory.u8(at)).collect::<Option<Vec<_>>>());
    Some(method_name(&java_text(&class?), &java_text(&name?), &java_text(&descriptor?)))
}

fn compilation(memory: &impl Memory, layout: &Layout, task: Task) -> Option<Compilation> {
    let Task { id, method, tier, is_osr } = task;
    Some(Compilation { id, method: name_of(memory, layout, method)?, tier, is_osr, ..Compilation::default() })
}

impl CompilerPoller {
    pub fn new(vm: &'static Vm) -> Result<Self> {
        Ok(Self {
            vm,
            memory: process::guarded_memory()?,
            compilers: Compilers::of(&vm.hotspot)?,
            threads: Vec::new(),
            nmethods: NmethodTracker::new(NmethodReader::of(&vm.hotspot)?),
            tasks: CompileTasks::default(),
            is_attaching: vm.live().is_some(),
            full_scans: 0,
            due: Schedule::default(),
            last_busy: clock::now(),
            lengths: Default::default(),
            initial_count: 0,
            reported_count: 0,
            free: 0,
            events: Vec::new(),
        })
    }

    fn count(&self) -> u64 {
        PerfData::of(&self.vm.hotspot).number(&self.memory, TOTAL_COMPILES).unwrap_or(0)
    }

    /// Makes every part of the next poll due.
    pub fn make_all_due(&mut self) {
        self.due = Schedule::default();
    }

    fn poll_threads(&mut self, layout: &Layout, now: Duration) {
        let memory = &self.memory;
        if now >= self.due.threads {
            let (threads, reads) = self.compilers.threads(memory);
            (self.threads, self.due.threads) = (threads, now + BACKOFF_PER_READ * reads as u32 * 10);
        }
        for &thread in &self.threads {
            let peak = &mut self.lengths[thread.compiler as usize][0];
            *peak = (*peak).max(self.compilers.queue_length(memory, thread));
            let Some(task) = self.compilers.task(memory, thread) else { continue };
            self.tasks.observe(task.id, now, || {
                let tid = self.vm.hotspot.tid_of(memory, JavaThread(thread.address))?;
                let thread = Some(format!("{} tid={}", thread.compiler.name(), tid.0).into());
                Some(Compilation { thread, ..compilation(memory, layout, task)? })
            });
        }
        if now >= self.due.queues {
            self.due.queues = now + QUEUE_PERIOD;
            for (compiler, [peak, reported]) in Compiler::ALL.into_iter().zip(&mut self.lengths) {
                let changed = peak.take().filter(|&length| reported.replace(length) != Some(length));
                self.events.extend(changed.map(|length| JitEvent::Queue(now, compiler, length)));
            }
        }
    }

    fn poll_code_cache(&mut self, layout: &Layout, now: Duration, is_busy: bool) {
        let Self { memory, nmethods, tasks, events, last_busy, .. } = self;
        let mut report = |change| match change {
            CodeChange::Installed(code, start) => {
                *last_busy = now;
                let installed = compilation(memory, layout, code.task).map(|it| Compilation {
                    start,
                    code_size: Some(code.size),
                    ..it
                });
                events.extend(
                    installed.and_then(|installed| tasks.add_code(installed)).map(JitEvent::Compilation),
                );
            }
            CodeChange::Invalidated(id, method) => {
                let (kind, method) =
                    (DeoptKind::Invalidation, method.and_then(|method| name_of(memory, layout, method)));
                events.push(JitEvent::Deopt(Deopt { kind, time: now, id: Some(id), method, reason: None }));
            }
        };
        let backoff = |reads: usize| BACKOFF_PER_READ * reads as u32 * if is_busy { 1 } else { 10 };
        let is_full = now >= self.due.scan;
        if is_full {
            self.due.scan =
                now + backoff(nmethods.scan(memory, layout, true, now)).max(MIN_FULL_SCAN_INTERVAL);
            self.full_scans += 1;
        } else if now >= self.due.gaps {
            self.due.gaps = now + backoff(nmethods.scan(memory, layout, false, now));
        }
        if std::mem::take(&mut self.is_attaching) {
            nmethods.mark_preexisting(memory, layout);
        }
        nmethods.report_installed(memory, layout, &mut report);
        if is_full {
            nmethods.report_invalidated(memory, layout, &mut report);
        }
        if is_full && std::mem::replace(&mut self.free, nmethods.free()) != self.free {
            let capacity = layout.code.heaps.iter().map(|heap| heap.code.end - heap.code.start).sum();
            events.push(JitEvent::CodeCache { time: now, free: self.free, capacity: Some(capacity) });
        }
    }

    /// Polls once, and returns the time until the next poll.
    pub fn poll(&mut self) -> Duration {
        let Some(layout) = Jvm::published().and_then(|jvm| jvm.layout.as_ref()) else {
            return if self.vm.live().is_some() { IDLE_POLL_INTERVAL } else { BUSY_POLL_INTERVAL };
        };
        if self.is_attaching {
            self.initial_count = self.count();
        }
        let now = clock::now();
        self.poll_threads(layout, now);
        self.poll_code_cache(layout, now, now < self.last_busy + BUSY_GRACE_PERIOD);
        self.events.extend(self.tasks.end_poll(now, self.full_scans).map(JitEvent::Compilation));
        // If events are dropped here, the JVM's count of compilations shows that some are missing.
        self.events.truncate(MAX_QUEUED);
        if self.tasks.is_busy() || self.nmethods.has_new_candidates() {
            self.last_busy = now;
        }
        if now < self.last_busy + BUSY_GRACE_PERIOD { BUSY_POLL_INTERVAL } else { IDLE_POLL_INTERVAL }
    }

    pub fn take(&mut self, is_last: bool) -> Vec<JitEvent> {
        if is_last {
            self.events.extend(self.tasks.drain().map(JitEvent::Compilation));
        }
        let count = self.count().saturating_sub(self.initial_count);
        if std::mem::replace(&mut self.reported_count, count) != count {
            self.events.push(JitEvent::Count(clock::now(), count));
        }
        std::mem::take(&mut self.events)
    }
}
