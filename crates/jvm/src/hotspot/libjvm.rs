//! The running JVM's library, and the facts that come straight from its tables.

use std::ffi::{CStr, c_char};
use std::ops::Range;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::heap::ContinuationLayout;
use jvmprof_sampler::jvm::{JavaThread, Jvm};
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::threads::Tid;
use jvmprof_sampler::walk::call_trace::AsyncGetCallTrace;

use super::flags::Flag;
use super::structs::{Library, VmStructs};
use super::{check, layout, objects};
use crate::java::BootClass;
use crate::jvmti::Jvmti;
use crate::releases::Release;
use crate::stubs::Stubs;

/// glibc's `PTHREAD_KEYS_MAX`.
const PTHREAD_KEYS: libc::pthread_key_t = 1024;
/// An upper bound on the size of a `JavaThread`, in bytes.
const MAX_THREAD_SIZE: u64 = 8192;
const ANCHOR: &str = "JavaThread::_anchor";
const LAST_JAVA_SP: &str = "JavaFrameAnchor::_last_Java_sp";
const OS_THREAD: &str = "Thread::_osthread";
const THREAD_ID: &str = "OSThread::_thread_id";

/// `JVM_FindClassFromBootLoader`. Unlike `FindClass`, it runs no initialiser.
type FindBootClass = unsafe extern "C" fn(*mut sys::JNIEnv, *const c_char) -> sys::jclass;

pub struct HotSpot {
    pub(super) structs: VmStructs,
    call_trace: AsyncGetCallTrace,
    find_boot_class: FindBootClass,
}

impl HotSpot {
    /// `address` is that of anything in `libjvm.so`.
    pub fn find(address: u64, release: Release) -> Option<Self> {
        let libjvm = Library::containing(address)?;
        // SAFETY: the functions have had these signatures in every HotSpot.
        let (call_trace, find_boot_class) = unsafe {
            (
                std::mem::transmute::<u64, AsyncGetCallTrace>(libjvm.symbol("AsyncGetCallTrace")?),
                std::mem::transmute::<u64, FindBootClass>(libjvm.symbol("JVM_FindClassFromBootLoader")?),
            )
        };
        Some(Self { structs: VmStructs::read(&libjvm, release)?, call_trace, find_boot_class })
    }

    /// Turns `DebugNonSafepoints` on, unless the user has set it. Without that flag, time in an inlined method goes to
    /// the method that has the next safepoint. Code that is already compiled stays as it is.
    ///
    /// Returns whether all compiled code will have that debug information.
    pub fn enable_debug_non_safepoints(&self, has_started: bool) -> bool {
        const FLAG: &str = "DebugNonSafepoints";
        let has_older_code = has_started && !self.is_on(FLAG);
        Flag::find(&self.structs, FLAG).inspect(|flag| flag.enable_by_default());
        self.is_on(FLAG) && !has_older_code || !self.is_on("UseCompiler")
    }

    pub fn is_on(&self, flag: &str) -> bool {
        Flag::find(&self.structs, flag).is_some_and(|flag| flag.is_on())
    }

    pub fn max_heap_size(&self) -> Option<u64> {
        // SAFETY: this flag is a `uintx` in JDK 8, and a `size_t` since.
        Flag::find(&self.structs, "MaxHeapSize").map(|flag| unsafe { flag.size() })
    }

    fn find_class<'local>(&self, env: &JNIEnv<'local>, name: &CStr) -> Option<JObject<'local>> {
        // SAFETY: the name is a C string, and the result is null or a local reference.
        let class = unsafe { JObject::from_raw((self.find_boot_class)(env.get_raw(), name.as_ptr())) };
        env.exception_clear().ok()?;
        Some(class).filter(|class| !class.is_null())
    }

    /// Finds a class without initialising it. Each call leaks a global reference.
    pub fn boot_class(&self, env: &JNIEnv, name: &CStr) -> Option<BootClass> {
        Some(Box::leak(Box::new(env.new_global_ref(self.find_class(env, name)?).ok()?)))
    }

    /// Returns the offset in a thread of the desired size of its next TLAB, in words. Without `ResizeTLAB` this is
    /// `None`, as no GC would undo a change.
    pub fn tlab_size_offset(&self) -> Option<u64> {
        let field = self.structs.field("Thread::_tlab")?
            + self.structs.field("ThreadLocalAllocBuffer::_desired_size")?;
        self.is_on("ResizeTLAB").then_some(field)
    }

    fn code_cache(&self, memory: &impl Memory) -> Result<Range<u64>> {
        let heaps = layout::CodeHeapFields::of(&self.structs)?.read(memory).into_iter().flatten();
        let all = heaps.map(|heap| heap.code).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        all.context("its code heaps cannot be read")
    }

    /// Checks that the JVM's tables have what [`Self::for_handlers`] needs. The JVM need not have started.
    pub fn check_thread_tables(&self) -> Result<()> {
        self.structs.all([ANCHOR, LAST_JAVA_SP, OS_THREAD, THREAD_ID])?;
        layout::CodeHeapFields::of(&self.structs).map(drop)
    }

    /// Like [`Self::check_thread_tables`], for [`Self::continuations`].
    pub fn check_continuation_tables(&self) -> Result<()> {
        if self.structs.release.has_virtual_threads() {
            objects::continuation_fields(&self.structs)?;
        }
        Ok(())
    }

    /// Like [`Self::check_thread_tables`], for [`Self::checked_layout`].
    pub fn check_walker_tables(&self) -> Result<()> {
        layout::check_tables(&self.structs).and(check::check_tables(&self.structs))
    }

    /// Returns the part of the layout that is known as soon as the JVM has generated its interpreter.
    pub fn layout(&self, memory: &impl Memory, current: JavaThread) -> Result<Layout> {
        let layout = layout::read(&self.structs, memory)?;
        check::check_stack(memory, &layout, current).map(|()| layout)
    }

    /// Returns the layout without its continuations. All but its compiled methods are verified.
    pub fn checked_layout(
        &self,
        memory: &impl Memory,
        current: JavaThread,
        jvmti: Jvmti,
        env: &mut JNIEnv,
    ) -> Result<Layout> {
        let layout = self.layout(memory, current)?;
        check::check(&self.structs, memory, &layout, current, &jvmti.methods_of_object(env)?)?;
        Ok(Layout { heap: objects::heap(&self.structs, memory), ..layout })
    }

    /// Returns `None` if this JVM has no continuations. The JVM must have reported its `stubs`.
    pub fn continuations(
        &self,
        memory: &impl Memory,
        layout: &Layout,
        env: &mut JNIEnv,
        stubs: &Stubs,
    ) -> Result<Option<ContinuationLayout>> {
        objects::continuations(
            &self.structs,
            |env, name| self.find_class(env, name),
            memory,
            layout,
            env,
            stubs,
        )
    }

    /// Returns what signal handlers need to know of the JVM, without a layout. `env` is the calling thread's `JNIEnv`.
    pub fn for_handlers(&self, memory: &impl Memory, env: u64) -> Result<Jvm> {
        // The environment lies inside the thread's `JavaThread`, and one pthread key points to that.
        // SAFETY: glibc answers null for a key that does not exist.
        let offset_from = |key| env.wrapping_sub(unsafe { libc::pthread_getspecific(key) } as u64);
        let [anchor, last_java_sp] = self.structs.all([ANCHOR, LAST_JAVA_SP])?;
        let keys = (0..PTHREAD_KEYS).filter(|&key| offset_from(key) < MAX_THREAD_SIZE);
        let is_current =
            |&key: &_| self.tid_of(memory, JavaThread(env - offset_from(key))) == Some(Tid::current());
        let thread_key = keys.into_iter().find(is_current).context(check::WRONG_THREADS)?;
        Ok(Jvm {
            thread_key,
            env_offset: offset_from(thread_key),
            jni_functions: memory.pointer(env).context(check::WRONG_THREADS)?,
            last_java_sp_offset: anchor + last_java_sp,
            code_cache: self.code_cache(memory)?,
            call_trace: self.call_trace,
            layout: None,
        })
    }

    pub fn tid_of(&self, memory: &impl Memory, thread: JavaThread) -> Option<Tid> {
        let os_thread = memory.pointer(thread.0 + self.structs.field(OS_THREAD)?)?;
        memory.i32(os_thread.wrapping_add(self.structs.field(THREAD_ID)?)).map(|tid| Tid(tid as u32))
    }
}
