//! Presents this process, its JVM and its engines to the controller.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jvmprof_collector::{CodeSource, Collector};
use jvmprof_control::Message;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_jfr::Writer;
use jvmprof_model::Metric;
use jvmprof_options::{Options, StackMode};
use jvmprof_output::{Capacity, ChunkSource};
use jvmprof_recording::JdkClock;
use jvmprof_sampler::session::Session;
use jvmprof_symbols::{KernelSymbols, Symbols};

use crate::code_source::JvmCode;
use crate::context::FlushReason;
use crate::controller::{JdkRecording, ProfiledJvm, Sampler};
use crate::event_list::list_events;
use crate::jdk_recorder::JdkRecorder;
use crate::memory::{self, ALLOCATOR, Role};
use crate::sampling::Sampling;
use crate::spawn::spawn;
use crate::vm::Vm;

/// Reading the kernel's symbols takes longer than a small program runs. So a run that starts with its JVM, and that
/// samples CPU time at this interval or a longer one, reads them only after the delay. If it ends sooner, the kernel
/// frames of its few samples stay unnamed.
const SPARSE_INTERVAL: Duration = Duration::from_millis(10);
const KERNEL_SYMBOLS_DELAY: Duration = Duration::from_millis(200);

pub struct ThisProcess;

impl ProfiledJvm for ThisProcess {
    fn has_jvm(&self) -> bool {
        Vm::get().is_some()
    }

    fn is_live(&self) -> bool {
        Vm::get().and_then(Vm::live).is_some()
    }

    fn prepare(&self, options: &Options, mut source: Option<CounterSource>) -> Result<Box<dyn Sampler>> {
        memory::ensure_headroom()?;
        let kernel = source
            .as_mut()
            .and_then(|source| source.kallsyms.take())
            .map(|file| KernelSymbols::from_file(&file));
        let sampling = Sampling::prepare(options, source)?;
        // The ring buffers have been mapped since the first check.
        memory::ensure_headroom()?;
        memory::reserve_for_run(options.memory_limit);
        let is_sparse = options.events.interval >= SPARSE_INTERVAL
            && options.events.execution.as_ref().is_some_and(|event| event.is_cpu_time());
        let delay = if is_sparse && !self.is_live() { KERNEL_SYMBOLS_DELAY } else { Duration::ZERO };
        let (kernel, kernel_due) = (kernel.unwrap_or_default(), Instant::now() + delay);
        Ok(Box::new(JvmSampler { sampling, kernel, kernel_due }))
    }

    fn start_jdk_recorder(&self, options: &Options) -> Result<Option<JdkRecording>> {
        let Some(settings) = &options.jdk_recorder else { return Ok(None) };
        let vm = Vm::require()?;
        let recorder = JdkRecorder::start(vm, settings, &options.events)?;
        Ok(Some(JdkRecording {
            has_long_settings: vm.jvmti.release().has_long_settings(),
            has_gc_events: recorder.has_gc_events,
            chunks: Box::new(recorder),
        }))
    }

    fn code_source(&self) -> Result<Box<dyn CodeSource>> {
        Ok(Box::new(JvmCode::new(Vm::require()?)?))
    }

    fn list_events(&self) -> String {
        list_events()
    }

    fn limitations(&self) -> Option<String> {
        Vm::get()?.support.limitations()
    }

    fn capacity(&self) -> Capacity {
        Capacity {
            // This follows the affinity mask and a container's CPU limit.
            processors: std::thread::available_parallelism().map_or(1, usize::from),
            max_heap: Vm::get().and_then(|vm| vm.hotspot.max_heap_size()),
        }
    }

    fn spawn_collector(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        spawn("jvmprof", work)
    }
}

/// A writer thread makes these calls. They lead to the agent's callbacks, whose locks application threads need too.
impl ChunkSource for JdkRecorder {
    fn clock(&self) -> Option<JdkClock> {
        Role::Agent.during(|| self.clock())
    }

    fn hand_over(&mut self, writer: &mut Writer, keeps_recording: bool) -> Result<()> {
        Role::Agent.during(|| self.hand_over(writer, keeps_recording))
    }
}

struct JvmSampler {
    sampling: Sampling,
    kernel: KernelSymbols,
    /// When the kernel's symbols are to be read.
    kernel_due: Instant,
}

impl Sampler for JvmSampler {
    fn metrics(&self) -> &[Metric] {
        self.sampling.metrics()
    }

    fn start_message(&self) -> Message {
        self.sampling.start_message().clone()
    }

    fn execution_engine(&self) -> Option<&'static str> {
        self.sampling.execution_engine()
    }

    fn stack_mode(&self) -> StackMode {
        self.sampling.stack_mode()
    }

    fn uses_method_ids(&self) -> bool {
        self.sampling.uses_method_ids()
    }

    fn has_approximate_lines(&self) -> bool {
        Vm::get().is_some_and(|vm| vm.has_approximate_lines)
    }

    fn limitations(&self) -> Option<String> {
        ThisProcess.limitations()
    }

    fn session(&self) -> &Arc<Session> {
        self.sampling.session()
    }

    fn resolvers(&self) -> (Box<dyn jvmprof_collector::NameResolver>, Symbols) {
        let kernel = self.kernel.clone();
        if self.sampling.has_kernel_frames() && ThisProcess.is_live() {
            // Only the caller waits for this. If the collector did, classes could be unloaded unresolved meanwhile.
            kernel.load();
        } else if self.sampling.has_kernel_frames() {
            // If no thread starts, the collector reads the symbols when it first needs them.
            let (kernel, due) = (kernel.clone(), self.kernel_due);
            _ = spawn("jvmprof-symbols", move || {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                kernel.load();
            });
        }
        (Box::new(self.sampling.resolver()), Symbols::new(kernel))
    }

    fn start(&mut self) -> Result<()> {
        self.sampling.start()
    }

    fn end_round(&mut self) {
        self.sampling.end_round();
    }

    fn poll(&mut self) -> Result<()> {
        ensure!(
            !ALLOCATOR.take_shortage(),
            "the process has no memory left for the profiler; raise ulimit -v or ulimit -d, or lower memlimit="
        );
        self.sampling.poll();
        Ok(())
    }

    fn flush(&mut self, collector: &mut Collector, reason: FlushReason) {
        self.sampling.flush(collector, reason);
    }

    fn take_warnings(&mut self) -> Vec<Message> {
        self.sampling.take_warnings()
    }

    fn take_out_of_memory(&mut self) -> Option<&'static str> {
        self.sampling.take_out_of_memory()
    }

    fn before_last_round(&mut self) {
        if Instant::now() < self.kernel_due {
            self.kernel.forgo();
        }
    }

    fn stop(&mut self, collector: &mut Collector) {
        self.sampling.stop(collector);
    }
}
