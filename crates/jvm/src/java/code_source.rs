//! Where a class was loaded from, and which class the `java` launcher has started.

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::{JClass, JObject};

use super::exceptions::ClearException;
use crate::jvmti::Jvmti;

/// The path of the URL that a class was loaded from. Boot classes and most generated classes have none.
pub fn code_source(jvmti: Jvmti, env: &mut JNIEnv, class: &JObject) -> Option<String> {
    let getter = jvmti.release().protection_domain_getter();
    let read = |env: &mut JNIEnv| -> Result<String> {
        let mut object =
            env.call_method(class, getter, "()Ljava/security/ProtectionDomain;", &[]).or_clear(env)?.l()?;
        // The getters of these fields could be overridden.
        let fields = [
            ("codesource", "Ljava/security/CodeSource;"),
            ("location", "Ljava/net/URL;"),
            ("file", "Ljava/lang/String;"),
        ];
        for (name, descriptor) in fields {
            anyhow::ensure!(!object.is_null());
            object = env.get_field(&object, name, descriptor).or_clear(env)?.l()?;
        }
        anyhow::ensure!(!object.is_null());
        Ok(env.get_string(&object.into()).or_clear(env)?.into())
    };
    env.with_local_frame(32, read).ok()
}

/// The main class, once the `java` launcher has loaded it. `classes` are the loaded classes.
pub fn main_class<'local>(
    jvmti: Jvmti,
    env: &mut JNIEnv<'local>,
    classes: &[JObject],
) -> Option<JObject<'local>> {
    let is_helper = |name: &[u8]| name == b"sun/launcher/LauncherHelper";
    let helper = classes.iter().find(|class| jvmti.with_class_name(class, is_helper) == Some(true))?;
    // Reading a static field would initialise its class.
    jvmti.is_initialized(helper).then_some(())?;
    let field = env.get_static_field(<&JClass>::from(helper), "appClass", "Ljava/lang/Class;").or_clear(env);
    field.ok()?.l().ok().filter(|class| !class.is_null())
}
