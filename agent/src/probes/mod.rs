//! Putting probes into the methods of classes as they load or are retransformed, and taking them out.

mod class;
mod sites;

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use jvmprof_bytecode::{MethodInfo, PROBE_CLASS};
use jvmprof_options::Methods;
use jvmti_sys::jvmtiEvent::JVMTI_EVENT_CLASS_FILE_LOAD_HOOK;
use simd_cesu8::mutf8::decode_lossy;

use crate::engines::warn;
use crate::jvmti::{Capability, Jni};
use crate::sync::lock;
use crate::vm::{self, Vm};
pub use class::{bind_quietly, on_class_prepare};
pub use sites::{forget, has_matched, timings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Time each call, and sample one in so many as it begins.
    Sample(u64),
    /// Time each call, and record those that take this long.
    Trace(Duration),
    VirtualPark,
}

#[derive(Clone)]
pub struct Rule {
    pub methods: Methods,
    pub purpose: Purpose,
}

static RULES: Mutex<Vec<Rule>> = Mutex::new(Vec::new());
/// Held while the rules and the classes change together. The JVM's hook never takes it.
static CHANGE: Mutex<()> = Mutex::new(());

pub fn insert(vm: &Vm, jni: &Jni, rules: Vec<Rule>) -> Result<()> {
    class::define(vm, jni)?;
    let _change = lock(&CHANGE);
    vm.jvmti.add(Capability::RetransformClasses)?;
    lock(&RULES).extend(rules.iter().cloned());
    vm.jvmti.set_events(&[JVMTI_EVENT_CLASS_FILE_LOAD_HOOK], true)?;
    retransform(vm, jni, &rules);
    Ok(())
}

/// Gives the classes their own code back. Calls that are under way finish in the old code.
pub fn remove(vm: &Vm, jni: &Jni, is_done: impl Fn(Purpose) -> bool) {
    let _change = lock(&CHANGE);
    let removed: Vec<_> = lock(&RULES).extract_if(.., |rule| is_done(rule.purpose)).collect();
    if !removed.is_empty() && !vm::is_ending() {
        // With the hook still on, the JVM starts from the bytes that it kept.
        retransform(vm, jni, &removed);
        let is_last = lock(&RULES).is_empty();
        _ = is_last.then(|| vm.jvmti.set_events(&[JVMTI_EVENT_CLASS_FILE_LOAD_HOOK], false));
    }
}

fn retransform(vm: &Vm, jni: &Jni, rules: &[Rule]) {
    let mut classes = vm.jvmti.loaded_classes(jni).unwrap_or_default();
    jni.expect_references(classes.len());
    let name =
        |class| vm.jvmti.with_class_name(class, |name| decode_lossy(name).into_owned()).unwrap_or_default();
    classes.retain(|&class| {
        let name = name(class);
        // JDK 8 calls the classes of lambdas modifiable, and can crash on them (JDK-8145964).
        let is_generated = name.contains("$$Lambda") || name.starts_with("java/lang/invoke/LambdaForm$");
        !is_generated
            && rules.iter().any(|rule| rule.methods.class.matches(&name))
            && vm.jvmti.is_modifiable(class)
    });
    // One class that fails takes all others with it.
    if !classes.is_empty() && vm.jvmti.retransform(&classes).is_err() {
        for class in classes {
            if let Err(error) = vm.jvmti.retransform(&[class]) {
                warn(format!("cannot rewrite {}: {error}", name(class).replace('/', ".")));
            }
        }
    }
}

/// The JVM registers objects for finalisation when `Object`'s constructor returns, and counts on its shape.
fn is_off_limits(method: &MethodInfo) -> bool {
    method.class == PROBE_CLASS
        || method.class == "java/lang/Object" && method.name == "<init>"
        || method.class.contains("$$Lambda")
}

/// The class with probes in it, if it is to have any. A loader need not tell its `name`.
pub fn on_class_file(name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
    let name = name.map(decode_lossy);
    let may_match = |rule: &&Rule| name.as_ref().is_none_or(|name| rule.methods.class.matches(name));
    let rules: Vec<Rule> = lock(&RULES).iter().filter(may_match).cloned().collect();
    rules.first()?;
    let outcome = jvmprof_bytecode::rewrite(class, |method| {
        let matches = |rule: &&Rule| rule.methods.matches(&method.class, &method.name, &method.descriptor);
        let purposes: Vec<_> = rules.iter().filter(matches).map(|rule| rule.purpose).collect();
        (!purposes.is_empty() && !is_off_limits(method)).then(|| sites::probe_for(method, &purposes))?
    });
    let rewritten = outcome
        .inspect_err(|error| warn(format!("cannot rewrite {}: {error}", name.unwrap_or_default())))
        .ok()?;
    for (method, error) in rewritten.refused {
        warn(format!("{}.{} is not timed, as {error}", method.class.replace('/', "."), method.name));
    }
    rewritten.class
}
