//! JNI: the JDK's own classes, their fields and methods, arrays and strings.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

use jni_sys::{JNI_OK, JNINativeMethod, jfieldID, jmethodID, jobject, jvalue};

use super::jni::{Jni, Local, jni};
use super::offsets::FindBootClass;

/// A class of the boot loader's, which is never unloaded. Its reference is never deleted.
#[derive(Clone, Copy)]
pub struct Class(jobject);

#[derive(Clone, Copy)]
pub struct ObjectField(Class, jfieldID);

/// A method that takes nothing and returns an object.
#[derive(Clone, Copy)]
pub struct Getter(Class, jmethodID);

/// A method that takes nothing.
#[derive(Clone, Copy)]
pub struct StaticMethod(Class, jmethodID);

macro_rules! valid_on_every_thread {
    ($($name:ty),*) => {$(
        // SAFETY: global references and ids belong to no thread.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    )*};
}
valid_on_every_thread!(Class, ObjectField, Getter, StaticMethod);

fn c_strings((name, descriptor): (&str, &str)) -> Option<[CString; 2]> {
    Some([CString::new(name).ok()?, CString::new(descriptor).ok()?])
}

impl Class {
    pub fn local(self, jni: &Jni) -> Local<'_> {
        // SAFETY: the reference outlives every frame.
        unsafe { jni.adopt(self.0) }
    }
}

/// Looking up a member initialises its class.
impl Jni {
    fn keep(&self, class: jobject) -> Option<Class> {
        // SAFETY: the reference is live.
        self.checked(class)
            .and_then(|class| self.checked(unsafe { jni!(self.0, NewGlobalRef, class) }))
            .map(Class)
    }

    /// It is not initialised.
    pub fn boot_class(&self, find: FindBootClass, name: &CStr) -> Option<Class> {
        // SAFETY: the name is a C string.
        self.keep(unsafe { find(self.0, name.as_ptr()) })
    }

    /// Gives the boot loader a class, and neither links nor initialises it.
    pub fn define_class(&self, bytes: &[u8]) -> Option<Class> {
        // SAFETY: the JVM reads that many bytes, and takes the name from them.
        self.keep(unsafe {
            jni!(self.0, DefineClass, null(), null_mut(), bytes.as_ptr().cast(), bytes.len() as i32)
        })
    }

    /// Has Java code initialise a class of the boot loader's. `name` has dots.
    pub fn initialize_from_java(&self, name: &CStr) -> Option<()> {
        let class = self.class(c"java/lang/Class")?.raw();
        let descriptor = c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        // SAFETY: the arguments are of the types that the method takes.
        unsafe {
            let method = self.checked(jni!(
                self.0,
                GetStaticMethodID,
                class,
                c"forName".as_ptr(),
                descriptor.as_ptr()
            ))?;
            let name = self.checked(jni!(self.0, NewStringUTF, name.as_ptr()))?;
            let arguments = [jvalue { l: name }, jvalue { z: 1 }, jvalue { l: null_mut() }];
            self.checked(jni!(self.0, CallStaticObjectMethodA, class, method, arguments.as_ptr())).map(drop)
        }
    }

    pub fn object_field(&self, class: Class, name: &CStr, descriptor: &CStr) -> Option<ObjectField> {
        // SAFETY: the class is live, and the names are C strings.
        self.checked(unsafe { jni!(self.0, GetFieldID, class.0, name.as_ptr(), descriptor.as_ptr()) })
            .map(|field| ObjectField(class, field))
    }

    /// The id of a method that is not static.
    pub fn method_id(&self, class: Class, method: (&str, &str)) -> Option<jmethodID> {
        let [name, descriptor] = c_strings(method)?;
        // SAFETY: the class is live, and the names are C strings.
        self.checked(unsafe { jni!(self.0, GetMethodID, class.0, name.as_ptr(), descriptor.as_ptr()) })
    }

    pub fn getter(&self, class: Class, name: &str, result: &str) -> Option<Getter> {
        Some(Getter(class, self.method_id(class, (name, &format!("(){result}")))?))
    }

    pub fn static_method(&self, class: Class, method: (&str, &str)) -> Option<StaticMethod> {
        let [name, descriptor] = c_strings(method).filter(|_| method.1.starts_with("()"))?;
        // SAFETY: the class is live, and the names are C strings.
        self.checked(unsafe { jni!(self.0, GetStaticMethodID, class.0, name.as_ptr(), descriptor.as_ptr()) })
            .map(|method| StaticMethod(class, method))
    }

    /// # Safety
    /// `function` must have the signature that the native `method` calls for.
    pub unsafe fn bind(&self, class: Class, method: (&str, &str), function: *const ()) -> Option<()> {
        let [name, descriptor] = c_strings(method)?;
        let [name, signature] = [&name, &descriptor].map(|text| text.as_ptr().cast_mut());
        let binding = JNINativeMethod { name, signature, fnPtr: function as *mut c_void };
        // SAFETY: promised by the caller.
        let status = unsafe { jni!(self.0, RegisterNatives, class.0, &binding, 1) };
        (!self.clear_exception() && status == JNI_OK).then_some(())
    }

    pub fn is_a(&self, object: Local, class: Class) -> bool {
        // SAFETY: both references are live.
        unsafe { jni!(self.0, IsInstanceOf, object.raw(), class.0) != 0 }
    }

    pub fn is_same(&self, one: Local, other: Local) -> bool {
        // SAFETY: both references are live.
        unsafe { jni!(self.0, IsSameObject, one.raw(), other.raw()) != 0 }
    }

    pub fn class_of(&self, object: Local) -> Local<'_> {
        // SAFETY: the reference is live, and the result a local one.
        unsafe { self.adopt(jni!(self.0, GetObjectClass, object.raw())) }
    }

    /// `None` if it is null, or if `object` has no such field.
    pub fn get(&self, object: Local, ObjectField(class, field): ObjectField) -> Option<Local<'_>> {
        self.is_a(object, class).then_some(())?;
        // SAFETY: the object is of the field's class, and the result a local reference.
        unsafe { self.adopt_if_any(jni!(self.0, GetObjectField, object.raw(), field)) }
    }

    /// `None` if it returns null or throws, or if `object` has no such method.
    pub fn call(&self, object: Local, Getter(class, method): Getter) -> Option<Local<'_>> {
        self.is_a(object, class).then_some(())?;
        // SAFETY: the object is of the method's class, and the result a local reference.
        unsafe {
            self.checked(jni!(self.0, CallObjectMethodA, object.raw(), method, null()))
                .map(|result| self.adopt(result))
        }
    }

    /// `method` must return an object.
    pub fn call_static(&self, StaticMethod(class, method): StaticMethod) -> Option<Local<'_>> {
        // SAFETY: the method takes nothing, and the result is a local reference.
        unsafe {
            self.checked(jni!(self.0, CallStaticObjectMethodA, class.0, method, null()))
                .map(|result| self.adopt(result))
        }
    }

    pub fn run_static(&self, StaticMethod(class, method): StaticMethod) -> Option<()> {
        // SAFETY: the method takes nothing.
        unsafe { jni!(self.0, CallStaticVoidMethodA, class.0, method, null()) };
        (!self.clear_exception()).then_some(())
    }

    /// `array` must be one.
    pub fn len(&self, array: Local) -> usize {
        // SAFETY: the reference is live.
        unsafe { jni!(self.0, GetArrayLength, array.raw()) as usize }
    }

    /// `array` must be one of objects.
    pub fn element(&self, array: Local, index: usize) -> Option<Local<'_>> {
        // SAFETY: the JVM checks the index, and the result is a local reference.
        unsafe {
            self.checked(jni!(self.0, GetObjectArrayElement, array.raw(), index as i32))
                .map(|result| self.adopt(result))
        }
    }

    /// The first `most` UTF-16 units of `string`, which must be one.
    pub fn units(&self, string: Local, most: usize) -> Vec<u16> {
        // SAFETY: the buffer has room for the region, which lies within the string.
        unsafe {
            let mut units = vec![0; (jni!(self.0, GetStringLength, string.raw()) as usize).min(most)];
            jni!(self.0, GetStringRegion, string.raw(), 0, units.len() as i32, units.as_mut_ptr());
            units
        }
    }
}
