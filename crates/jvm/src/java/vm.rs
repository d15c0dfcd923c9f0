//! Attaches and detaches the agent's threads.
//!
//! This uses the invocation table directly: the `jni` crate keeps each attachment in a thread-local with a
//! destructor, and cannot choose the thread's name or group.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use jni::JNIEnv;
use jni::objects::GlobalRef;
use jni::sys::{self, JNI_OK, JNI_VERSION_1_6, JavaVMAttachArgs};

/// The number of local references that a frame is declared to hold, for `-Xcheck:jni`.
const FRAME_CAPACITY: i32 = 64;

pub struct JavaVm {
    vm: jni::JavaVM,
    are_calls_forbidden: AtomicBool,
}

impl JavaVm {
    /// # Safety
    /// `raw` must be the process's JVM.
    pub unsafe fn new(raw: *mut sys::JavaVM) -> jni::errors::Result<Self> {
        // SAFETY: promised by the caller.
        Ok(Self { vm: unsafe { jni::JavaVM::from_raw(raw) }?, are_calls_forbidden: AtomicBool::new(false) })
    }

    /// From now on every thread counts as detached and none can attach, so no call enters the JVM through this.
    pub fn forbid_calls(&self) {
        self.are_calls_forbidden.store(true, Ordering::Release);
    }

    pub fn allows_calls(&self) -> bool {
        !self.are_calls_forbidden.load(Ordering::Acquire)
    }

    /// Creates an environment of another interface, such as JVMTI.
    pub(crate) fn interface(&self, version: i32) -> Option<*mut c_void> {
        let (vm, mut env) = (self.vm.get_java_vm_pointer(), null_mut());
        // SAFETY: `env` is valid for writing.
        (unsafe { (**vm).GetEnv?(vm, &mut env, version) } == JNI_OK).then_some(env)
    }

    /// Returns the calling thread's environment, if the thread is attached.
    pub fn env(&self) -> Option<JNIEnv<'_>> {
        self.allows_calls().then(|| self.vm.get_env().ok())?
    }

    /// Runs `work` in a frame of local references, if the calling thread is attached.
    pub fn with_env<R>(&self, work: impl FnOnce(&mut JNIEnv) -> R) -> Option<R> {
        self.env()?.with_local_frame(FRAME_CAPACITY, |env| Ok::<_, jni::errors::Error>(work(env))).ok()
    }

    /// Makes the calling thread a daemon thread of `group`, and says whether that worked.
    pub fn attach(&self, name: &CStr, group: &GlobalRef) -> bool {
        self.attach_to(name, group.as_raw())
    }

    /// Attaches the calling thread to the main thread group for as long as `work` takes.
    pub fn while_attached<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        let result = self.attach_to(c"jvmprof", null_mut()).then(work);
        self.detach();
        result
    }

    fn attach_to(&self, name: &CStr, group: sys::jobject) -> bool {
        let vm = self.vm.get_java_vm_pointer();
        let mut arguments =
            JavaVMAttachArgs { version: JNI_VERSION_1_6, name: name.as_ptr().cast_mut(), group };
        // SAFETY: the arguments are valid for the call.
        let attach = || unsafe {
            Some((**vm).AttachCurrentThreadAsDaemon?(vm, &mut null_mut(), (&raw mut arguments).cast()))
        };
        self.allows_calls().then(attach).flatten() == Some(JNI_OK)
    }

    /// Detaches the calling thread, and says whether it was attached.
    pub fn detach(&self) -> bool {
        let vm = self.vm.get_java_vm_pointer();
        // SAFETY: the JVM refuses to detach a thread that has Java frames.
        self.env().and_then(|_| unsafe { Some((**vm).DetachCurrentThread?(vm)) }) == Some(JNI_OK)
    }
}
