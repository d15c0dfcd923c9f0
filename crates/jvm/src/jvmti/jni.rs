//! JNI: attaching threads, references and fields.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use jni_sys::{JNI_OK, JNI_VERSION_1_6, JNIEnv, JavaVM, JavaVMAttachArgs, jfieldID, jobject};
use jvmprof_sampler::memory::Memory;

/// Calls a function of a JNI or invocation table.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {
        ((**$env).$function.unwrap_unchecked())($env $(, $argument)*)
    };
}
pub(super) use jni;

pub struct JavaVm {
    raw: *mut JavaVM,
    are_calls_forbidden: AtomicBool,
}

// SAFETY: the invocation interface may be used from any thread.
unsafe impl Send for JavaVm {}
// SAFETY: as above.
unsafe impl Sync for JavaVm {}

impl JavaVm {
    /// # Safety
    /// `vm` must be the process's JVM.
    pub unsafe fn new(vm: *mut JavaVM) -> Self {
        Self { raw: vm, are_calls_forbidden: AtomicBool::new(false) }
    }

    /// From now on every thread counts as detached and none can attach, so no call enters the JVM through this.
    pub fn forbid_calls(&self) {
        self.are_calls_forbidden.store(true, Ordering::Release);
    }

    pub fn allows_calls(&self) -> bool {
        !self.are_calls_forbidden.load(Ordering::Acquire)
    }

    pub(super) fn env(&self, version: i32) -> Option<*mut c_void> {
        let mut env = null_mut();
        // SAFETY: `env` is valid for writing.
        (self.allows_calls() && unsafe { jni!(self.raw, GetEnv, &mut env, version) } == JNI_OK).then_some(env)
    }

    /// Runs `work` in a frame of local references, if this thread is attached.
    pub fn with_jni<R>(&self, work: impl FnOnce(&Jni) -> R) -> Option<R> {
        let env: *mut JNIEnv = self.env(JNI_VERSION_1_6)?.cast();
        // SAFETY: `env` is this thread's, and no reference outlives the frame, as they borrow the `Jni`.
        unsafe {
            (jni!(env, PushLocalFrame, 16) == JNI_OK).then(|| {
                let result = work(&Jni(env));
                jni!(env, PopLocalFrame, null_mut());
                result
            })
        }
    }

    /// The address of this thread's JNI environment.
    pub fn env_address(&self) -> Option<u64> {
        self.env(JNI_VERSION_1_6).map(|env| env as u64)
    }

    pub fn is_attached(&self) -> bool {
        self.env(JNI_VERSION_1_6).is_some()
    }

    /// Makes this thread a daemon thread of `group`.
    pub fn attach(&self, name: &CStr, group: &Weak) -> bool {
        let mut arguments = JavaVMAttachArgs {
            version: JNI_VERSION_1_6,
            name: name.as_ptr().cast_mut(),
            group: group.object,
        };
        // SAFETY: the arguments are valid for the call, and the JVM's own thread groups are never collected.
        unsafe {
            self.allows_calls()
                && jni!(self.raw, AttachCurrentThreadAsDaemon, &mut null_mut(), (&raw mut arguments).cast())
                    == JNI_OK
        }
    }

    pub fn detach(&self) {
        // SAFETY: the call does nothing on a thread that is not attached.
        unsafe { jni!(self.raw, DetachCurrentThread) };
    }
}

/// This thread's JNI environment, for the life of one frame of local references.
pub struct Jni(pub(super) *mut JNIEnv);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Local<'a>(jobject, PhantomData<&'a Jni>);

impl Local<'_> {
    /// Where HotSpot has the object at this moment.
    pub fn address(self, memory: &impl Memory) -> Option<u64> {
        memory.pointer(self.0 as u64)
    }

    pub(super) fn raw(self) -> jobject {
        self.0
    }
}

/// A `long` field of `java.lang.Thread`.
#[derive(Clone, Copy)]
pub struct ThreadField(jfieldID);

// SAFETY: a field id is valid on every thread, and `Thread` is never unloaded.
unsafe impl Send for ThreadField {}
// SAFETY: as above.
unsafe impl Sync for ThreadField {}

impl Jni {
    /// # Safety
    /// `env` must be what the JVM has passed to the native method or callback that is running.
    pub unsafe fn of_call(env: *mut JNIEnv) -> Self {
        Self(env)
    }

    /// # Safety
    /// `object` must be null, or a local reference of this frame.
    pub(super) unsafe fn adopt_if_any(&self, object: jobject) -> Option<Local<'_>> {
        (!object.is_null()).then_some(Local(object, PhantomData))
    }

    /// A weak reference as a number, or 0. Only [`Self::release`] deletes it.
    pub fn watch(&self, object: Local) -> u64 {
        // SAFETY: the reference is live.
        unsafe { jni!(self.0, NewWeakGlobalRef, object.0) as u64 }
    }

    /// # Safety
    /// `reference` must come from [`Self::watch`], and not have been released.
    pub unsafe fn is_collected(&self, reference: u64) -> bool {
        // SAFETY: promised by the caller. Unlike making a local reference, this keeps nothing alive.
        unsafe { jni!(self.0, IsSameObject, reference as jobject, null_mut()) != 0 }
    }

    /// # Safety
    /// As for [`Self::is_collected`].
    pub unsafe fn release(&self, reference: u64) {
        // SAFETY: promised by the caller.
        unsafe { jni!(self.0, DeleteWeakGlobalRef, reference as jobject) }
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }

    /// # Safety
    /// `object` must be a local reference of this frame.
    pub unsafe fn adopt(&self, object: jobject) -> Local<'_> {
        Local(object, PhantomData)
    }

    /// # Safety
    /// As for `adopt`.
    pub(super) unsafe fn adopt_all(&self, objects: Vec<jobject>) -> Vec<Local<'_>> {
        objects.into_iter().map(|object| Local(object, PhantomData)).collect()
    }

    /// Tells `-Xcheck:jni` that so many references are meant.
    pub fn expect_references(&self, count: usize) {
        // SAFETY: the argument is a plain value. A refusal throws nothing.
        unsafe { jni!(self.0, EnsureLocalCapacity, count as i32 + 16) };
    }

    /// Says whether there was one.
    pub(super) fn clear_exception(&self) -> bool {
        // SAFETY: the environment is this thread's.
        unsafe {
            let was_thrown = jni!(self.0, ExceptionCheck) != 0;
            jni!(self.0, ExceptionClear);
            was_thrown
        }
    }

    /// The result of a call that gives null, and may throw, when it fails.
    pub(super) fn checked<T>(&self, result: *mut T) -> Option<*mut T> {
        (!self.clear_exception() && !result.is_null()).then_some(result)
    }

    pub(super) fn class(&self, name: &CStr) -> Option<Local<'_>> {
        // SAFETY: the name is a C string, and the result a local reference.
        unsafe { self.checked(jni!(self.0, FindClass, name.as_ptr())).map(|class| self.adopt(class)) }
    }

    pub fn thread_field(&self, name: &CStr) -> Option<ThreadField> {
        let class = self.class(c"java/lang/Thread")?;
        // SAFETY: the class is live, and the names are C strings.
        self.checked(unsafe { jni!(self.0, GetFieldID, class.0, name.as_ptr(), c"J".as_ptr()) })
            .map(ThreadField)
    }

    /// `thread` must be a `java.lang.Thread`.
    pub fn read(&self, thread: Local, field: ThreadField) -> u64 {
        // SAFETY: the reference is live, and the field is a `long` of its class.
        unsafe { jni!(self.0, GetLongField, thread.0, field.0) as u64 }
    }

    pub fn downgrade(&self, vm: &'static JavaVm, object: Local) -> Option<Weak> {
        // SAFETY: the reference is live.
        let object = unsafe { jni!(self.0, NewWeakGlobalRef, object.0) };
        (!object.is_null()).then(|| Weak { vm, object })
    }

    pub fn upgrade(&self, weak: &Weak) -> Option<Local<'_>> {
        // SAFETY: the weak reference has not been deleted.
        let object = unsafe { jni!(self.0, NewLocalRef, weak.object) };
        (!object.is_null()).then_some(Local(object, PhantomData))
    }
}

/// A reference that keeps nothing alive. Dropping it enters the JVM, so do that with no lock held.
pub struct Weak {
    vm: &'static JavaVm,
    object: jobject,
}

// SAFETY: a global reference is valid on every thread.
unsafe impl Send for Weak {}
// SAFETY: as above.
unsafe impl Sync for Weak {}

impl Drop for Weak {
    fn drop(&mut self) {
        if let Some(env) = self.vm.env(JNI_VERSION_1_6).map(|env| env.cast::<JNIEnv>()) {
            // SAFETY: `env` is this thread's, and the reference is ours.
            unsafe { jni!(env, DeleteWeakGlobalRef, self.object) };
        }
    }
}
