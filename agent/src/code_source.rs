//! Gives the collector the machine code and the bytecode of this JVM, for the option `code`.

use anyhow::{Context, Result, ensure};
use jvmprof_collector::{CodeSource, NmethodCopy};
use jvmprof_jvm::hotspot::code::{MethodCopier, NmethodCopier};
use jvmprof_model::code::{Architecture, CodeContext, MethodCode, MethodKey};
use jvmprof_sampler::jvm::Jvm;
use jvmprof_sampler::memory::GuardedMemory;

use crate::process;
use crate::support::Structures;
use crate::vm::Vm;

const UNSUPPORTED_JVM: &str = "cannot save this JVM's code; leave out the option code";

pub struct JvmCode {
    memory: GuardedMemory,
    nmethods: NmethodCopier,
    methods: MethodCopier,
    context: CodeContext,
}

impl JvmCode {
    pub fn new(vm: &Vm) -> Result<Self> {
        ensure!(
            !vm.support.lacks(Structures::Stacks),
            "{UNSUPPORTED_JVM}: {}",
            vm.support.limitations().unwrap_or_default()
        );
        let (nmethods, methods) = vm.hotspot.code_copiers().context(UNSUPPORTED_JVM)?;
        let property = |name| vm.with_jvmti(|jvmti| jvmti.system_property(name)).unwrap_or_default();
        let class_path = property(c"java.class.path");
        let entries = class_path.split(':').filter_map(|entry| std::path::absolute(entry).ok());
        let context = CodeContext {
            architecture: Architecture::named(std::env::consts::ARCH).context(UNSUPPORTED_JVM)?,
            tlab_top_offset: vm.hotspot.tlab_top_offset(),
            trap_reasons: vm.hotspot.trap_reasons(),
            java_home: property(c"java.home").into(),
            class_path: entries.map(|path| path.to_string_lossy().into()).collect(),
        };
        Ok(Self { memory: process::guarded_memory()?, nmethods, methods, context })
    }
}

impl CodeSource for JvmCode {
    fn context(&self) -> CodeContext {
        self.context.clone()
    }

    fn compiled(&mut self, address: u64, compile_id: u32) -> Option<NmethodCopy> {
        self.nmethods.copy(&self.memory, Jvm::published()?.layout.as_ref()?, address, compile_id)
    }

    fn method(&mut self, address: u64, key: MethodKey) -> Option<MethodCode> {
        self.methods.copy(&self.memory, Jvm::published()?.layout.as_ref()?, address, key)
    }
}
