//! The JVMTI functions that inspect and retransform classes.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use jni::objects::JObject;
use jni::sys::{jint, jlong, jobject};
use jvmti_sys::jvmtiEnv;

use super::env::{Jvmti, Result, call};

const INITIALIZED: jint = 4;

impl Jvmti {
    /// Calls `work` with a class's internal name, such as `java/lang/String` or `[I`, in modified UTF-8.
    pub fn with_class_name<R>(self, class: &JObject, work: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let (mut signature, unwanted) = (null_mut::<c_char>(), null_mut::<*mut c_char>());
        // SAFETY: `class` is a live reference, and the function stores a C string in memory of JVMTI's.
        unsafe {
            call!(self, GetClassSignature, class.as_raw(), &raw mut signature, unwanted).ok()?;
            let result = match CStr::from_ptr(signature).to_bytes() {
                [b'L', name @ .., b';'] | name => work(name),
            };
            _ = call!(self, Deallocate, signature.cast::<u8>());
            Some(result)
        }
    }

    pub fn is_initialized(self, class: &JObject) -> bool {
        let mut status = 0;
        // SAFETY: `class` is a live reference, and `status` is valid for writing.
        unsafe { call!(self, GetClassStatus, class.as_raw(), &raw mut status) }.is_ok()
            && status & INITIALIZED != 0
    }

    pub fn is_modifiable(self, class: &JObject) -> bool {
        let mut answer = 0u8;
        // SAFETY: `class` is a live reference, and `answer` is valid for writing.
        unsafe { call!(self, IsModifiableClass, class.as_raw(), &raw mut answer) }.is_ok() && answer != 0
    }

    /// Has the JVM pass the original bytes of the classes through every agent again. If one class fails, none is
    /// changed.
    pub fn retransform(self, classes: &[JObject]) -> Result<()> {
        // SAFETY: a `JObject` is a live reference and nothing else.
        unsafe { call!(self, RetransformClasses, classes.len() as jint, classes.as_ptr().cast::<jobject>()) }
    }

    /// Copies `bytes` into memory that the JVM can free.
    pub(super) fn allocate_copy(self, bytes: &[u8]) -> Result<*mut u8> {
        let mut copy = null_mut::<u8>();
        // SAFETY: the function stores the address of that many bytes.
        unsafe {
            call!(self, Allocate, bytes.len() as jlong, &raw mut copy)?;
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(copy)
    }
}
