//! The sampled code of a profile, and the samples at each site in it.

use std::sync::Arc;

use foldhash::HashMap;
use jvmprof_model::code::{
    CodeContext, CodeEvent, CodeId, CodeSite, CompiledCode, MethodCode, MethodKey, Omission,
};

/// Only the launcher keeps code, so the log is outside the profile's memory limit. Code that several chunks repeat is kept once.
#[derive(Clone, Default)]
pub struct CodeLog {
    /// The name of the event whose samples are counted, which is the first that has any sites.
    pub event: Option<Box<str>>,
    pub samples: HashMap<CodeSite, u64>,
    /// The context of each JVM. The current one is last.
    pub contexts: Vec<Arc<CodeContext>>,
    pub methods: HashMap<MethodKey, MethodCode>,
    /// The compilations with each compile id. Only recordings of different JVMs give an id several.
    pub compilations: HashMap<u32, Vec<(CompiledCode, Arc<CodeContext>)>>,
    /// The code that some chunk has left out, with the name of its method. Another chunk may have saved it.
    pub omitted: HashMap<CodeId, (Box<str>, Omission)>,
}

impl CodeLog {
    pub(super) fn add(&mut self, event: &CodeEvent) {
        match event {
            CodeEvent::Context(context) if self.contexts.last().is_some_and(|last| **last == *context) => {}
            CodeEvent::Context(context) => self.contexts.push(Arc::new(context.clone())),
            CodeEvent::Method(code) => _ = self.methods.entry(code.key).or_insert_with(|| code.clone()),
            CodeEvent::Compiled(code) => {
                let known = self.compilations.entry(code.compile_id).or_default();
                if known.iter().all(|(known, _)| known.address != code.address) {
                    known.extend(self.contexts.last().map(|context| (code.clone(), context.clone())));
                }
            }
            CodeEvent::Omitted { code, method, reason } => {
                self.omitted.insert(*code, (method.clone(), *reason));
            }
        }
    }

    pub(super) fn add_samples(&mut self, event: &str, site: CodeSite, count: u64) {
        if **self.event.get_or_insert_with(|| event.into()) == *event {
            let samples = self.samples.entry(site).or_default();
            *samples = samples.saturating_add(count);
        }
    }
}
