//! What signal handlers know about the JVM.

use core::ops::Range;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::hotspot::Layout;
use crate::hotspot::call_trace::AsyncGetCallTrace;
pub use crate::hotspot::thread::JavaThread;
use crate::memory::{GuardedMemory, Memory};
use crate::thread_specific::{KeyLocation, SharedKeyLocation};

pub struct Jvm {
    /// The pthread key under which HotSpot stores each thread's `Thread` pointer. Unlike `GetEnv`, reading the key
    /// allocates nothing (JDK-8132510). It also works for threads that started before an attach.
    pub thread_key: libc::pthread_key_t,
    /// The offset of the `JNIEnv` in a `JavaThread`.
    pub env_offset: u64,
    /// The address of the JNI function table, to which every `JNIEnv` points.
    pub jni_functions: u64,
    /// The offset of `last_Java_sp` in a `JavaThread`. The field is set while the thread is outside Java code.
    pub last_java_sp_offset: u64,
    pub code_cache: Range<u64>,
    pub call_trace: AsyncGetCallTrace,
    /// `None` if the VMStructs walker does not support this JVM.
    pub layout: Option<Layout>,
}

static JVM: AtomicPtr<Jvm> = AtomicPtr::new(ptr::null_mut());
static THREAD_KEY: SharedKeyLocation = SharedKeyLocation::new();

impl Jvm {
    /// Makes the JVM known to signal handlers, so that later samples have Java frames. The caller must be a Java
    /// thread, because its own value of `thread_key` shows where the C library stores that key.
    pub fn publish(&'static self) {
        // SAFETY: the reads stay in and near the calling thread's own descriptor and `JavaThread`.
        let memory = unsafe { GuardedMemory::checked() };
        let is_java_thread = |thread| self.is_java_thread(&memory, thread);
        let find =
            || KeyLocation::find(&memory, memory.thread_pointer(), self.thread_key.into(), is_java_thread);
        THREAD_KEY.get().or_else(find).inspect(|&location| THREAD_KEY.set(location));
        JVM.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    pub fn published() -> Option<&'static Self> {
        // SAFETY: only `publish` stores anything but null, and it stores a `&'static Jvm`.
        unsafe { JVM.load(Ordering::Acquire).as_ref() }
    }

    /// Whether a JVM has been published but the location of its thread key was not found.
    pub(crate) fn lacks_thread_key() -> bool {
        Self::published().is_some() && THREAD_KEY.get().is_none()
    }

    fn is_java_thread(&self, memory: &impl Memory, thread: u64) -> bool {
        memory.word(thread.wrapping_add(self.env_offset)) == Some(self.jni_functions)
    }

    /// The calling thread, if it can run Java code. GC threads and native threads cannot.
    pub fn current_thread(&self, memory: &GuardedMemory) -> Option<JavaThread> {
        let thread = THREAD_KEY.get()?.read(memory, memory.thread_pointer())?;
        self.is_java_thread(memory, thread).then_some(JavaThread(thread))
    }

    /// Whether the thread has a last Java frame, because it has called out of Java code. Compiler threads never have
    /// one.
    pub(crate) fn has_left_java(&self, memory: &impl Memory, thread: JavaThread) -> bool {
        memory.pointer(thread.0.wrapping_add(self.last_java_sp_offset)).is_some()
    }
}
