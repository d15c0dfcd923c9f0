//! Weak references that are safe to drop on any thread.
//!
//! The `jni` crate's `WeakRef` attaches a detached thread in order to be dropped, and does not fit in a word of a
//! sample. So these are created and deleted through the function table.

use std::mem::ManuallyDrop;

use jni::objects::JObject;
use jni::{JNIEnv, sys};

use super::vm::JavaVm;

/// Dropping this enters the JVM, so do that with no lock held. On a detached thread the reference is leaked.
pub struct Weak {
    vm: &'static JavaVm,
    object: JObject<'static>,
}

impl Weak {
    pub fn new(vm: &'static JavaVm, env: &JNIEnv, object: &JObject) -> Option<Self> {
        let env = env.get_raw();
        // SAFETY: `object` is a live reference, and the result is null or a weak global one.
        let object = unsafe { JObject::from_raw((**env).NewWeakGlobalRef?(env, object.as_raw())) };
        (!object.is_null()).then(|| Self { vm, object })
    }

    pub fn into_word(self) -> u64 {
        ManuallyDrop::new(self).object.as_raw() as u64
    }

    /// # Safety
    /// `word` must come from [`Self::into_word`], and no other `Weak` may own it.
    pub unsafe fn from_word(vm: &'static JavaVm, word: u64) -> Self {
        // SAFETY: promised by the caller.
        Self { vm, object: unsafe { JObject::from_raw(word as sys::jobject) } }
    }

    pub fn upgrade<'local>(&self, env: &JNIEnv<'local>) -> Option<JObject<'local>> {
        env.new_local_ref(&self.object).ok().filter(|object| !object.is_null())
    }

    /// Whether the object has been collected, without entering the JVM. A reference is the tagged address of a slot, which
    /// the garbage collector clears. ZGC keeps colour bits in the low 16 bits of a cleared slot.
    ///
    /// # Safety
    /// `word` must come from [`Self::into_word`], and must not have been deleted since.
    pub unsafe fn is_cleared(word: u64) -> bool {
        // SAFETY: the JVM keeps the slot for as long as the reference exists.
        unsafe { std::ptr::read_volatile((word & !7) as *const u64) >> 16 == 0 }
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        if let Some(env) = self.vm.env().map(|env| env.get_raw()) {
            // SAFETY: `env` is the calling thread's, and the reference is ours.
            unsafe { (**env).DeleteWeakGlobalRef.map(|delete| delete(env, self.object.as_raw())) };
        }
    }
}
