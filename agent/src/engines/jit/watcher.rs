//! One look at the compilers, and how often each part of it is due.

use std::time::Duration;

use anyhow::Result;
use jvmprof_jvm::hotspot::Counters;
use jvmprof_jvm::hotspot::compilers::{CompilerThread, Compilers, Task};
use jvmprof_jvm::hotspot::nmethods::Nmethods;
use jvmprof_jvm::method::java_text;
use jvmprof_model::jit::{Compilation, Compiler, JitEvent, Setback, SetbackKind, Text, method_name};
use jvmprof_sampler::clock;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::jvm::{JavaThread, Jvm};
use jvmprof_sampler::memory::{Guarded, Memory};

use super::code::{Census, Change};
use super::tasks::Tasks;
use crate::vm::Vm;

const WHILE_BUSY: Duration = Duration::from_millis(1);
const WHILE_IDLE: Duration = Duration::from_millis(20);
/// The compilers count as busy for this long after they were seen at work.
const AFTERGLOW: Duration = Duration::from_millis(50);
const QUEUE_PERIOD: Duration = Duration::from_millis(10);
const LEAST_BETWEEN_SURVEYS: Duration = Duration::from_millis(100);
/// The rest after reading a block or a thread, which takes about 0.1 µs. An idle JVM gets ten times as much.
const REST_PER_READ: Duration = Duration::from_micros(20);
/// The collector takes them several times a second.
const MAX_WAITING: usize = 100_000;
const COUNT: &str = "sun.ci.totalCompiles";

#[derive(Default)]
struct Due {
    gaps: Duration,
    survey: Duration,
    threads: Duration,
    queues: Duration,
}

pub struct Watcher {
    vm: &'static Vm,
    memory: Guarded,
    compilers: Compilers,
    threads: Vec<CompilerThread>,
    census: Census,
    tasks: Tasks,
    /// Whether the code that is there belongs to no run.
    is_attaching: bool,
    surveys: u64,
    due: Due,
    last_busy: Duration,
    /// For each queue: the greatest length since the last that was told, and that one.
    lengths: [[Option<u32>; 2]; 2],
    /// The JVM's count of compilations at the start, and what was last told of it and of the free room.
    counts: [u64; 2],
    free: u64,
    facts: Vec<JitEvent>,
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

impl Watcher {
    pub fn new(vm: &'static Vm) -> Result<Self> {
        Ok(Self {
            vm,
            memory: vm.guarded_memory()?,
            compilers: Compilers::of(&vm.hotspot, vm.jvmti.release())?,
            threads: Vec::new(),
            census: Census::new(Nmethods::of(&vm.hotspot)?),
            tasks: Tasks::default(),
            is_attaching: vm.live().is_some(),
            surveys: 0,
            due: Due::default(),
            last_busy: clock::now(),
            lengths: Default::default(),
            counts: [0; 2],
            free: 0,
            facts: Vec::new(),
        })
    }

    fn count(&self) -> u64 {
        Counters::of(&self.vm.hotspot).number(&self.memory, COUNT).unwrap_or(0)
    }

    /// Makes every part of the next look due.
    pub fn hurry(&mut self) {
        self.due = Due::default();
    }

    fn look_at_threads(&mut self, layout: &Layout, now: Duration) {
        let memory = &self.memory;
        if now >= self.due.threads {
            let (threads, reads) = self.compilers.threads(memory);
            (self.threads, self.due.threads) = (threads, now + REST_PER_READ * reads as u32 * 10);
        }
        for &thread in &self.threads {
            let peak = &mut self.lengths[thread.compiler as usize][0];
            *peak = (*peak).max(self.compilers.queue_length(memory, thread));
            let Some(task) = self.compilers.task(memory, thread) else { continue };
            self.tasks.see(task.id, now, || {
                let tid = self.vm.hotspot.tid_of(memory, JavaThread(thread.address))?;
                let thread = Some(format!("{} tid={}", thread.compiler.name(), tid.0).into());
                Some(Compilation { thread, ..compilation(memory, layout, task)? })
            });
        }
        if now >= self.due.queues {
            self.due.queues = now + QUEUE_PERIOD;
            for (compiler, [peak, told]) in Compiler::ALL.into_iter().zip(&mut self.lengths) {
                let news = peak.take().filter(|&length| told.replace(length) != Some(length));
                self.facts.extend(news.map(|length| JitEvent::Queue(now, compiler, length)));
            }
        }
    }

    fn look_at_code(&mut self, layout: &Layout, now: Duration, is_busy: bool) {
        let Self { memory, census, tasks, facts, last_busy, .. } = self;
        let mut tell = |change| match change {
            Change::Installed(code, start) => {
                *last_busy = now;
                let installed = compilation(memory, layout, code.task).map(|it| Compilation {
                    start,
                    code_size: Some(code.size),
                    ..it
                });
                facts.extend(
                    installed.and_then(|installed| tasks.add_code(installed)).map(JitEvent::Compilation),
                );
            }
            Change::Invalidated(id, method) => {
                let (kind, method) =
                    (SetbackKind::Invalidation, method.and_then(|method| name_of(memory, layout, method)));
                facts.push(JitEvent::Setback(Setback {
                    kind,
                    time: now,
                    id: Some(id),
                    method,
                    reason: None,
                }));
            }
        };
        let rest = |reads: usize| REST_PER_READ * reads as u32 * if is_busy { 1 } else { 10 };
        let is_whole = now >= self.due.survey;
        if is_whole {
            self.due.survey = now + rest(census.survey(memory, layout, true, now)).max(LEAST_BETWEEN_SURVEYS);
            self.surveys += 1;
        } else if now >= self.due.gaps {
            self.due.gaps = now + rest(census.survey(memory, layout, false, now));
        }
        if std::mem::take(&mut self.is_attaching) {
            census.set_aside(memory, layout);
        }
        census.confirm(memory, layout, &mut tell);
        if is_whole {
            census.check(memory, layout, &mut tell);
        }
        if is_whole && std::mem::replace(&mut self.free, census.free()) != self.free {
            let capacity = layout.code.heaps.iter().map(|heap| heap.code.end - heap.code.start).sum();
            facts.push(JitEvent::CodeCache { time: now, free: self.free, capacity: Some(capacity) });
        }
    }

    /// Returns how long to rest.
    pub fn look(&mut self) -> Duration {
        let Some(layout) = Jvm::published().and_then(|jvm| jvm.layout.as_ref()) else {
            return if self.vm.live().is_some() { WHILE_IDLE } else { WHILE_BUSY };
        };
        if self.is_attaching {
            self.counts[0] = self.count();
        }
        let now = clock::now();
        self.look_at_threads(layout, now);
        self.look_at_code(layout, now, now < self.last_busy + AFTERGLOW);
        self.facts.extend(self.tasks.settle(now, self.surveys).map(JitEvent::Compilation));
        // The JVM's count then tells that some are missing.
        self.facts.truncate(MAX_WAITING);
        if self.tasks.is_busy() || self.census.is_settling() {
            self.last_busy = now;
        }
        if now < self.last_busy + AFTERGLOW { WHILE_BUSY } else { WHILE_IDLE }
    }

    pub fn take(&mut self, is_last: bool) -> Vec<JitEvent> {
        if is_last {
            self.facts.extend(self.tasks.rest().map(JitEvent::Compilation));
        }
        let count = self.count().saturating_sub(self.counts[0]);
        if std::mem::replace(&mut self.counts[1], count) != count {
            self.facts.push(JitEvent::Count(clock::now(), count));
        }
        std::mem::take(&mut self.facts)
    }
}
