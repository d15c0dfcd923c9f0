//! Fields of the JDK's own classes, looked up once for callbacks that read them often.

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::{GlobalRef, JFieldID, JObject};
use jni::signature::{Primitive, ReturnType};

use super::exceptions::ClearException;

/// A class that the boot loader has loaded. The class is never unloaded, and its reference is never dropped: dropping a
/// `GlobalRef` would attach the calling thread to the JVM.
pub type BootClass = &'static GlobalRef;

#[derive(Clone, Copy)]
pub struct ObjectField(BootClass, JFieldID);

impl ObjectField {
    /// Looking up a field initialises its class.
    pub fn find(env: &mut JNIEnv, class: BootClass, name: &str, descriptor: &str) -> Result<Self> {
        Ok(Self(class, env.get_field_id(class, name, descriptor).or_clear(env)?))
    }

    /// Returns `None` if the field is null, or if `object` is of another class.
    pub fn get<'local>(self, env: &mut JNIEnv<'local>, object: &JObject) -> Option<JObject<'local>> {
        env.is_instance_of(object, self.0).ok()?.then_some(())?;
        self.get_of_instance(env, object)
    }

    /// As [`Self::get`], with one call less. `object` must be of the field's class.
    pub fn get_of_instance<'local>(
        self,
        env: &mut JNIEnv<'local>,
        object: &JObject,
    ) -> Option<JObject<'local>> {
        env.get_field_unchecked(object, self.1, ReturnType::Object)
            .ok()?
            .l()
            .ok()
            .filter(|value| !value.is_null())
    }
}

#[derive(Clone, Copy)]
pub struct LongField(JFieldID);

impl LongField {
    pub fn find(env: &mut JNIEnv, class: BootClass, name: &str) -> Result<Self> {
        env.get_field_id(class, name, "J").or_clear(env).map(Self)
    }

    /// `object` must be of the field's class. Returns 0 if it is null.
    pub fn get(self, env: &mut JNIEnv, object: &JObject) -> u64 {
        let value = env.get_field_unchecked(object, self.0, ReturnType::Primitive(Primitive::Long));
        value.and_then(|value| value.j()).unwrap_or(0) as u64
    }
}
