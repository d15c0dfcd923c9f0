//! Which methods of which classes get probes during one run.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_bytecode::{MethodInfo, PROBE_CLASS};
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::JVMTI_EVENT_CLASS_FILE_LOAD_HOOK;
use jvmprof_jvm::method::java_text;
use jvmprof_options::Methods;

use super::probe_class;
use super::sites::{ProbeAction, Sites};
use crate::sync::lock;
use crate::vm::Vm;
use crate::warnings::Warnings;

#[derive(Clone)]
pub struct Rule {
    pub methods: Methods,
    pub action: ProbeAction,
}

/// The probes of one run. Each retransformation applies the current rules to the class's original bytes, so inserting
/// and removing may overlap, and no lock is held while the JVM works.
pub struct Probes {
    /// This is `None` once the probes have been removed.
    rules: Mutex<Option<Vec<Rule>>>,
    pub sites: Sites,
    warnings: Arc<Warnings>,
}

impl Probes {
    pub fn new(warnings: Arc<Warnings>) -> Self {
        Self { rules: Mutex::new(Some(Vec::new())), sites: Sites::new(warnings.clone()), warnings }
    }

    /// Does nothing once the run has removed its probes. The rules may match any class, unless `only_class` is given.
    pub fn insert(&self, env: &mut JNIEnv, rules: &[Rule], only_class: Option<JObject>) -> Result<()> {
        let vm = Vm::require()?;
        probe_class::define(vm, env)?;
        vm.jvmti.add_capability(Capability::RetransformClasses)?;
        let is_added = lock(&self.rules).as_mut().map(|all| all.extend_from_slice(rules)).is_some();
        if is_added {
            vm.jvmti.set_events(&[JVMTI_EVENT_CLASS_FILE_LOAD_HOOK], true)?;
            match only_class {
                Some(class) => self.retransform(vm, rules, vec![class]),
                None => self.retransform(vm, rules, vm.jvmti.loaded_classes(env).unwrap_or_default()),
            }
        }
        Ok(())
    }

    /// Restores the original bytecode. Calls that are under way finish in the instrumented code.
    pub fn remove_all(&self) {
        let removed = lock(&self.rules).take().unwrap_or_default();
        if let Some(vm) = Vm::get().filter(|vm| !removed.is_empty() && !vm.is_exiting()) {
            // With the hook still on, the JVM starts from the bytes that it kept.
            vm.with_attached(|env| {
                self.retransform(vm, &removed, vm.jvmti.loaded_classes(env).unwrap_or_default())
            });
            _ = vm.set_events(&[JVMTI_EVENT_CLASS_FILE_LOAD_HOOK], false);
        }
    }

    /// Retransforms those of `classes` that `rules` match.
    fn retransform(&self, vm: &Vm, rules: &[Rule], mut classes: Vec<JObject>) {
        let name = |class: &JObject| {
            vm.jvmti.with_class_name(class, |name| java_text(name).into_owned()).unwrap_or_default()
        };
        classes.retain(|class| {
            let name = name(class);
            // JDK 8 calls the classes of lambdas modifiable, and can crash on them (JDK-8145964).
            let is_generated = name.contains("$$Lambda") || name.starts_with("java/lang/invoke/LambdaForm$");
            !is_generated
                && rules.iter().any(|rule| rule.methods.class.matches(&name))
                && vm.jvmti.is_modifiable(class)
        });
        // One failing class fails the whole batch, so each class is then retried alone.
        if !classes.is_empty() && vm.jvmti.retransform(&classes).is_err() {
            for class in &classes {
                if let Err(error) = vm.jvmti.retransform(std::slice::from_ref(class)) {
                    self.warnings
                        .push(format!("cannot instrument {}: {error}", name(class).replace('/', ".")));
                }
            }
        }
    }

    /// Returns the instrumented class, or `None` if no rule matches. A class loader need not pass the `name`.
    pub fn rewrite(&self, name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
        let name = name.map(java_text);
        let may_match = |rule: &&Rule| name.as_ref().is_none_or(|name| rule.methods.class.matches(name));
        let rules: Vec<Rule> = lock(&self.rules).iter().flatten().filter(may_match).cloned().collect();
        rules.first()?;
        let outcome = jvmprof_bytecode::rewrite(class, |method| {
            let matches =
                |rule: &&Rule| rule.methods.matches(&method.class, &method.name, &method.descriptor);
            let actions: Vec<_> = rules.iter().filter(matches).map(|rule| rule.action).collect();
            (!actions.is_empty() && !is_excluded(method)).then(|| self.sites.probe_for(method, &actions))?
        });
        let rewritten = outcome
            .inspect_err(|error| {
                self.warnings.push(format!("cannot instrument {}: {error}", name.unwrap_or_default()))
            })
            .ok()?;
        for (method, error) in rewritten.refused {
            self.warnings.push(format!(
                "{}.{} is not timed, because {error}",
                method.class.replace('/', "."),
                method.name
            ));
        }
        rewritten.class
    }
}

/// Whether a method must never be instrumented. The JVM registers objects for finalisation when `Object`'s constructor
/// returns, and relies on that constructor's bytecode.
fn is_excluded(method: &MethodInfo) -> bool {
    method.class == PROBE_CLASS
        || method.class == "java/lang/Object" && method.name == "<init>"
        || method.class.contains("$$Lambda")
}
