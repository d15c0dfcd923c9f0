//! What handlers know of the JVM that they run in.

use core::ops::Range;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::hotspot::Layout;
use crate::memory::Memory;
use crate::walk::call_trace::AsyncGetCallTrace;

pub struct Jvm {
    /// The pthread key under which HotSpot keeps each of its threads' `Thread`. Reading it allocates
    /// nothing, unlike `GetEnv` (JDK-8132510), and it covers threads that are older than an attach.
    pub thread_key: libc::pthread_key_t,
    /// Where a `JavaThread` holds its `JNIEnv`.
    pub env_offset: u64,
    /// What every `JNIEnv` points to.
    pub jni_functions: u64,
    /// Where a `JavaThread` holds the stack pointer of its last Java frame while it is out of Java code.
    pub last_java_sp_offset: u64,
    pub code_cache: Range<u64>,
    pub call_trace: AsyncGetCallTrace,
    /// `None` if our own walker does not understand this JVM.
    pub layout: Option<Layout>,
}

/// The address of HotSpot's `JavaThread`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JavaThread(pub u64);

static JVM: AtomicPtr<Jvm> = AtomicPtr::new(ptr::null_mut());

impl Jvm {
    /// From now on samples have Java frames.
    pub fn publish(&'static self) {
        JVM.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    pub fn published() -> Option<&'static Self> {
        // SAFETY: only `publish` stores anything but null, and it stores a `&'static Jvm`.
        unsafe { JVM.load(Ordering::Acquire).as_ref() }
    }

    /// The calling thread, if it can run Java code. GC threads and native ones cannot.
    pub fn current_thread(&self, memory: &impl Memory) -> Option<JavaThread> {
        // SAFETY: the key exists. The call only reads the thread's own descriptor.
        let thread = unsafe { libc::pthread_getspecific(self.thread_key) } as u64;
        (memory.word(thread.wrapping_add(self.env_offset))? == self.jni_functions)
            .then_some(JavaThread(thread))
    }

    /// Whether the thread called out of Java code to where it is. Compiler threads never have.
    pub(crate) fn has_left_java(&self, memory: &impl Memory, thread: JavaThread) -> bool {
        memory.pointer(thread.0.wrapping_add(self.last_java_sp_offset)).is_some()
    }
}
