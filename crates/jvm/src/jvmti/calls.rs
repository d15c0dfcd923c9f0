//! JNI: calling Java methods by name, for work that is seldom done.

use std::ffi::{CStr, CString};

use anyhow::{Context, Result, bail};
use jni_sys::{JNIEnv, jmethodID, jobject, jvalue};

use super::jni::{Jni, Local, jni};

#[derive(Clone, Copy)]
pub enum Callee<'a> {
    New(&'a CStr),
    Static(&'a CStr),
    On(Local<'a>),
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Object(Local<'a>),
    Text(&'a str),
    Flag(bool),
}

const LONGEST_MESSAGE: usize = 500;

impl Jni {
    /// The exception that is pending, as an error.
    fn check(&self) -> Result<()> {
        // SAFETY: the result is a local reference.
        let Some(thrown) = (unsafe { self.adopt_if_any(jni!(self.0, ExceptionOccurred)) }) else {
            return Ok(());
        };
        self.clear_exception();
        // SAFETY: every object has this method, and it takes nothing.
        let text = unsafe {
            let class = self.class_of(thrown).raw();
            let method = self.checked(jni!(
                self.0,
                GetMethodID,
                class,
                c"toString".as_ptr(),
                c"()Ljava/lang/String;".as_ptr()
            ));
            let text = method.and_then(|method| {
                self.checked(jni!(self.0, CallObjectMethodA, thrown.raw(), method, std::ptr::null()))
            });
            text.map(|text| self.adopt(text))
        };
        bail!(
            "{}",
            text.map_or("an exception".into(), |text| String::from_utf16_lossy(
                &self.units(text, LONGEST_MESSAGE)
            ))
        )
    }

    fn resolve(&self, callee: Callee, name: &CStr, descriptor: &CStr) -> Result<(jobject, jmethodID)> {
        // SAFETY: the class is live, and the names are C strings.
        let found = unsafe {
            let class = match callee {
                Callee::On(object) => self.class_of(object),
                Callee::New(class) | Callee::Static(class) => {
                    self.class(class).with_context(|| format!("there is no class {class:?}"))?
                }
            };
            let [name, descriptor] = [name.as_ptr(), descriptor.as_ptr()];
            match callee {
                Callee::Static(_) => {
                    (class.raw(), jni!(self.0, GetStaticMethodID, class.raw(), name, descriptor))
                }
                Callee::New(_) => (class.raw(), jni!(self.0, GetMethodID, class.raw(), name, descriptor)),
                Callee::On(object) => {
                    (object.raw(), jni!(self.0, GetMethodID, class.raw(), name, descriptor))
                }
            }
        };
        self.check().map(|()| found)
    }

    /// `method` is a name and a descriptor, as in `size()I`. It must return an object or nothing.
    ///
    /// # Safety
    /// The arguments must be of the types that the descriptor has.
    pub unsafe fn invoke(
        &self,
        callee: Callee,
        method: &str,
        arguments: &[Argument],
    ) -> Result<Option<Local<'_>>> {
        self.expect_references(0);
        let (name, descriptor) = method.split_at(method.find('(').unwrap_or(0));
        let (target, id) = self.resolve(callee, &CString::new(name)?, &CString::new(descriptor)?)?;
        let value = |argument: &Argument| match *argument {
            Argument::Object(object) => Ok(jvalue { l: object.raw() }),
            Argument::Flag(flag) => Ok(jvalue { z: flag.into() }),
            Argument::Text(text) => {
                let units: Vec<_> = text.encode_utf16().collect();
                // SAFETY: the JVM reads that many units.
                let string = unsafe { jni!(self.0, NewString, units.as_ptr(), units.len() as i32) };
                self.check().map(|()| jvalue { l: string })
            }
        };
        let values = arguments.iter().map(value).collect::<Result<Vec<_>>>()?;
        // SAFETY: promised by the caller. The result is a local reference.
        let result = unsafe {
            self.adopt_if_any(match callee {
                Callee::New(_) => jni!(self.0, NewObjectA, target, id, values.as_ptr()),
                Callee::Static(_) => jni!(self.0, CallStaticObjectMethodA, target, id, values.as_ptr()),
                Callee::On(_) if descriptor.ends_with(';') => {
                    jni!(self.0, CallObjectMethodA, target, id, values.as_ptr())
                }
                Callee::On(_) => {
                    (jni!(self.0, CallVoidMethodA, target, id, values.as_ptr()), std::ptr::null_mut()).1
                }
            })
        };
        self.check().map(|()| result)
    }

    /// Calls a method that takes nothing and returns a `long`.
    pub fn long_of(&self, callee: Callee, name: &CStr) -> Result<i64> {
        let (target, id) = self.resolve(callee, name, c"()J")?;
        // SAFETY: the method takes nothing.
        let result = unsafe {
            match callee {
                Callee::On(_) => jni!(self.0, CallLongMethodA, target, id, std::ptr::null()),
                _ => jni!(self.0, CallStaticLongMethodA, target, id, std::ptr::null()),
            }
        };
        self.check().map(|()| result)
    }

    /// Calls a method that takes nothing and returns a `boolean`, and lets that go.
    pub fn run(&self, object: Local, name: &CStr) -> Result<()> {
        let (target, id) = self.resolve(Callee::On(object), name, c"()Z")?;
        // SAFETY: the method takes nothing.
        unsafe { jni!(self.0, CallBooleanMethodA, target, id, std::ptr::null()) };
        self.check()
    }

    /// Sets a static `boolean` field, if the class has it.
    pub fn raise_flag(&self, class: Local, name: &CStr) -> Option<()> {
        // SAFETY: the class is live, the names are C strings, and the field is of that type.
        unsafe {
            let field =
                self.checked(jni!(self.0, GetStaticFieldID, class.raw(), name.as_ptr(), c"Z".as_ptr()))?;
            jni!(self.0, SetStaticBooleanField, class.raw(), field, 1);
        }
        Some(())
    }

    /// # Safety
    /// `array` must be a live reference to an array of bytes.
    pub unsafe fn bytes(&self, array: jobject) -> Vec<u8> {
        // SAFETY: the buffer has room for the whole array.
        unsafe {
            let mut bytes = vec![0u8; jni!(self.0, GetArrayLength, array) as usize];
            jni!(self.0, GetByteArrayRegion, array, 0, bytes.len() as i32, bytes.as_mut_ptr().cast());
            bytes
        }
    }

    /// Null, with an exception pending, if the heap has no room.
    pub fn new_bytes(&self, bytes: &[u8]) -> jobject {
        let len = bytes.len().min(i32::MAX as usize) as i32;
        // SAFETY: the array is as long as what is copied.
        unsafe {
            let array = jni!(self.0, NewByteArray, len);
            if !array.is_null() {
                jni!(self.0, SetByteArrayRegion, array, 0, len, bytes.as_ptr().cast());
            }
            array
        }
    }
}

/// The body of a native method that takes byte arrays and returns one. `answer` must not panic.
///
/// # Safety
/// The arguments must be those that the JVM has passed to the native method.
pub unsafe fn exchange_bytes<const N: usize>(
    env: *mut JNIEnv,
    arrays: [jobject; N],
    answer: impl FnOnce([Vec<u8>; N]) -> Vec<u8>,
) -> jobject {
    let jni = Jni(env);
    // SAFETY: promised by the caller.
    jni.new_bytes(&answer(arrays.map(|array| unsafe { jni.bytes(array) })))
}
