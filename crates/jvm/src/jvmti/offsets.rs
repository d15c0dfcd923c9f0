//! Where objects have their fields, from the JVM's own `Unsafe`.

use std::ffi::{CStr, c_char};

use jni_sys::{JNIEnv, jclass, jmethodID, jobject, jvalue};

use super::jni::{Jni, jni};

/// `JVM_FindClassFromBootLoader`. Unlike `FindClass`, it runs no initialiser.
pub type FindBootClass = unsafe extern "C" fn(*mut JNIEnv, *const c_char) -> jclass;

pub struct FieldOffsets<'a> {
    jni: &'a Jni,
    find_class: FindBootClass,
    the_unsafe: jobject,
    field_offset: jmethodID,
    array_start: jmethodID,
}

impl<'a> FieldOffsets<'a> {
    pub fn new(jni: &'a Jni, find_class: FindBootClass) -> Option<Self> {
        let env = jni.0;
        jni.expect_references(32);
        // SAFETY: the names are C strings, each result is checked before it is used, and exceptions are cleared.
        unsafe {
            let class = jni.checked(find_class(env, c"jdk/internal/misc/Unsafe".as_ptr()))?;
            let descriptor = c"Ljdk/internal/misc/Unsafe;".as_ptr();
            let instance =
                jni.checked(jni!(env, GetStaticFieldID, class, c"theUnsafe".as_ptr(), descriptor))?;
            let method = |name: &CStr, descriptor: &CStr| {
                jni.checked(jni!(env, GetMethodID, class, name.as_ptr(), descriptor.as_ptr()))
            };
            Some(Self {
                jni,
                find_class,
                the_unsafe: jni.checked(jni!(env, GetStaticObjectField, class, instance))?,
                field_offset: method(c"objectFieldOffset", c"(Ljava/lang/Class;Ljava/lang/String;)J")?,
                array_start: method(c"arrayBaseOffset0", c"(Ljava/lang/Class;)I")?,
            })
        }
    }

    pub fn of(&self, class: &CStr, field: &CStr) -> Option<u64> {
        let (jni, env) = (self.jni, self.jni.0);
        // SAFETY: the arguments are live references of the types that the method takes.
        unsafe {
            let class = jni.checked((self.find_class)(env, class.as_ptr()))?;
            let arguments =
                [jvalue { l: class }, jvalue { l: jni.checked(jni!(env, NewStringUTF, field.as_ptr()))? }];
            let offset = jni!(env, CallLongMethodA, self.the_unsafe, self.field_offset, arguments.as_ptr());
            (!jni.clear_exception()).then_some(offset as u64)
        }
    }

    pub fn of_bytes_in_array(&self) -> Option<u64> {
        let (jni, env) = (self.jni, self.jni.0);
        // SAFETY: as in `of`.
        unsafe {
            let class = jvalue { l: jni.checked(jni!(env, FindClass, c"[B".as_ptr()))? };
            let offset = jni!(env, CallIntMethodA, self.the_unsafe, self.array_start, &class);
            (!jni.clear_exception()).then_some(offset as u64)
        }
    }
}
