//! Samples allocations on JDK 8, by hooking the two functions that report the allocator's slow path to JFR.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_sampler::arch::{self, BREAKPOINT, DisplacedInstruction, Instruction, WORD, page_size};
use jvmprof_sampler::jvm::Jvm;
use jvmprof_sampler::memory::{GuardedMemory, Memory};
use jvmprof_sampler::payload::{Object, Payload};
use jvmprof_sampler::sync_sample::{self, SampleRequest, StackSource};
use jvmprof_sampler::{clock, trap};
use jvmprof_symbols as symbols;

use crate::bernoulli::bernoulli_trial;
use crate::context::{Engine, RunContext};
use crate::current_run;
use crate::process::{self, os_error};
use crate::support::Feature;
use crate::sync::catch_panic;
use crate::vm::Vm;

const FUNCTIONS: [&str; 2] =
    ["AllocTracer::send_allocation_in_new_tlab_event", "AllocTracer::send_allocation_outside_tlab_event"];

const MIN_TLAB_SIZE: u64 = 64 << 10;
/// Objects are aligned to at most 32 words.
const ALIGNMENT_MASK: u64 = 31;

pub struct TlabSampler {
    hooks: Hooks,
    interval: u64,
}

impl TlabSampler {
    pub fn new(vm: &Vm, interval: u64) -> Result<Self> {
        Ok(Self { hooks: Hooks::find(vm)?, interval })
    }
}

impl Engine for TlabSampler {
    fn describe(&self) -> Option<String> {
        Some(format!("allocations every {} bytes", self.interval))
    }

    fn metrics(&self) -> Vec<Metric> {
        let interval = self.interval;
        vec![Metric { kind: SampleKind::Allocation, name: "alloc".into(), unit: Unit::Bytes, interval }]
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        if Vm::require()?.support.fails(Feature::Alloc) {
            return Ok(());
        }
        self.hooks.insert().context("cannot sample allocations")
    }

    fn stop(&self, _: &RunContext) {
        self.hooks.remove();
    }
}

/// Returns the sampling interval in bytes, if the current run samples allocations.
fn current_interval() -> Option<u64> {
    Some(current_run::get()?.engine::<TlabSampler>()?.interval)
}

#[derive(Clone, Copy)]
struct Hooks {
    functions: [DisplacedInstruction; 2],
    /// Since 8u262 the object's address comes between its class and the sizes.
    takes_object: bool,
    tlab_size_offset: Option<u64>,
}

/// This is a static because a hook gets only the JVM's arguments, and must call the original function even if its run
/// has just ended.
static HOOKS: OnceLock<Hooks> = OnceLock::new();

impl Hooks {
    fn find(vm: &Vm) -> Result<Self> {
        if let Some(hooks) = HOOKS.get() {
            return Ok(*hooks);
        }
        let [inside, outside] = FUNCTIONS.map(symbols::find_function);
        let ((inside, symbol), (outside, _)) = inside.zip(outside).context(
            "cannot sample allocations, because on JDK 8 that needs the symbols of libjvm.so; install its debug package, such as openjdk-8-dbg",
        )?;
        // SAFETY: these are functions of the JVM.
        let (inside, outside) = unsafe { DisplacedInstruction::of(inside).zip(DisplacedInstruction::of(outside)) }.context(
            "cannot sample allocations, because this JVM's allocation code is not recognised; stop any other profiler that has patched it, or use JDK 11 or later"
        )?;
        Ok(*HOOKS.get_or_init(|| Self {
            functions: [inside, outside],
            takes_object: symbol.contains("HeapWord"),
            tlab_size_offset: vm.hotspot.tlab_size_offset(),
        }))
    }

    fn insert(&self) -> Result<()> {
        trap::install(process::sigaction()).map_err(os_error)?;
        let [inside, outside] = self.functions.map(|first| first.function);
        // SAFETY: only `find` makes a `Hooks`, from two functions of the JVM. Each
        // replacement takes its function's arguments and ends by calling it.
        let outcome = unsafe {
            trap::redirect(0, inside, in_new_tlab as *const () as u64);
            trap::redirect(1, outside, outside_tlab as *const () as u64);
            patch(inside, BREAKPOINT).and_then(|()| patch(outside, BREAKPOINT))
        };
        outcome.inspect_err(|_| self.remove()).context("cannot set a breakpoint in libjvm.so")
    }

    fn remove(&self) {
        // SAFETY: this restores the instruction that `find` saw at the start of each function.
        self.functions.iter().for_each(|first| _ = unsafe { patch(first.function, first.instruction) });
    }
}

/// Replaces one instruction. The change is atomic for every thread, and the page stays executable throughout.
///
/// # Safety
/// `address` must be in read-only code, and `instruction` must be fit to run there.
unsafe fn patch(address: u64, instruction: Instruction) -> std::io::Result<()> {
    let page = (address & !(page_size() as u64 - 1)) as *mut libc::c_void;
    // SAFETY: promised by the caller.
    unsafe {
        if libc::mprotect(page, page_size(), libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) != 0 {
            return Err(std::io::Error::last_os_error());
        }
        arch::write_instruction(address, instruction);
        libc::mprotect(page, page_size(), libc::PROT_READ | libc::PROT_EXEC);
    }
    Ok(())
}

/// # Safety
/// Only a Java thread that was diverted from `FUNCTIONS[0]` may run this.
unsafe extern "C" fn in_new_tlab(class: u64, b: u64, c: u64, d: u64, e: u64) {
    let Some(hooks) = HOOKS.get() else { return };
    let (tlab_size, size) = if hooks.takes_object { (c, d) } else { (b, c) };
    catch_panic(|| record(class, size, tlab_size));
    // SAFETY: the offset is from the JVM's own tables, and the thread is inside the allocator.
    catch_panic(|| unsafe { shorten_next_tlab(hooks.tlab_size_offset?) });
    // SAFETY: these are the arguments that the JVM passed to the original function.
    unsafe { hooks.functions[0].call([class, b, c, d, e]) }
}

/// # Safety
/// Only a Java thread that was diverted from `FUNCTIONS[1]` may run this.
unsafe extern "C" fn outside_tlab(class: u64, b: u64, c: u64, d: u64, e: u64) {
    let Some(hooks) = HOOKS.get() else { return };
    let size = if hooks.takes_object { c } else { b };
    catch_panic(|| record(class, size, size));
    // SAFETY: these are the arguments that the JVM passed to the original function.
    unsafe { hooks.functions[1].call([class, b, c, d, e]) }
}

/// Makes the thread's next TLAB about one interval long, with a random size. Otherwise a TLAB of many megabytes would
/// be attributed entirely to the object that opens it. Each GC resets the size.
///
/// # Safety
/// `field` must be the offset of the desired TLAB size in a `JavaThread`, and the caller a Java thread that is not at
/// a safepoint.
unsafe fn shorten_next_tlab(field: u64) -> Option<()> {
    let interval = current_interval()?.max(MIN_TLAB_SIZE);
    // SAFETY: as in `record`.
    let memory = unsafe { GuardedMemory::on_java_thread() };
    let place = Jvm::published()?.current_thread(&memory)?.0 + field;
    let bytes = fastrand::Rng::with_seed(clock::nanos(clock::now())).u64(interval / 2..interval * 3 / 2);
    // SAFETY: the field is the calling thread's own, and others touch it only at a safepoint, which this is not.
    (memory.word(place)? >= interval / 2 / WORD)
        .then(|| unsafe { *(place as *mut u64) = (bytes / WORD) & !ALIGNMENT_MASK })
}

/// Samples an allocation of `size` bytes that stands for `bytes`. The thread is inside the JVM, so this must not call
/// JNI or JVMTI.
fn record(class: u64, size: u64, bytes: u64) -> Option<()> {
    let (interval, time) = (current_interval()?, clock::now());
    bernoulli_trial(bytes, interval, clock::nanos(time)).then_some(())?;
    // SAFETY: the fault handlers are installed before any run, and Java threads never block faults.
    let memory = unsafe { GuardedMemory::on_java_thread() };
    let name = Jvm::published()?.layout.as_ref()?.methods.name_of_class(&memory, class)?;
    let name: Vec<u8> = name.map_while(|address| memory.u8(address)).collect();
    let payload = Payload::Allocation { class: Object::default(), size };
    sync_sample::record(
        &SampleRequest { payload, time, weight: bytes.max(interval), class: &name, agent_frames: 0 },
        StackSource::Java,
    )
    .then_some(())
}
