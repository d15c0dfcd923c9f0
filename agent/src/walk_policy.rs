//! Chooses how stacks are walked, and publishes the JVM's layout to the signal handlers as the JVM starts.

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_jvm::jvmti::Event::{self, JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE};
use jvmprof_jvm::stubs::Stubs;
use jvmprof_options::{Feature, Options, StackMode};
use jvmprof_sampler::jvm::Jvm;
use jvmprof_sampler::walk::{NativeFrames, WalkFeatures, WalkSettings};
use jvmprof_symbols::loaded;

use crate::vm::{Vm, WalkerSupport};

/// The events that are enabled while `AsyncGetCallTrace` is in use. That function fails unless ClassLoad is enabled.
pub const METHOD_ID_EVENTS: &[Event] = &[JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE];

/// How one run walks stacks.
pub struct WalkPolicy {
    vm: &'static Vm,
    requested: StackMode,
    /// Whether the run uses `AsyncGetCallTrace` even if our own walker supports the JVM.
    wants_asgct: bool,
}

impl WalkPolicy {
    /// Returns the policy, and the walker settings for the run's session.
    pub fn new(vm: &'static Vm, options: &Options) -> (Self, WalkSettings) {
        let has = |feature| options.features.contains(&feature);
        let requested = match options.stack_mode.unwrap_or(StackMode::Vm) {
            StackMode::Vm if has(Feature::Interleaved) => StackMode::Interleaved,
            mode => mode,
        };
        let walk_policy = Self { vm, requested, wants_asgct: false };
        let mode = walk_policy.mode();
        let settings = WalkSettings {
            depth: options.depth,
            truncated_depth: options.kept_depth,
            native: match mode {
                StackMode::Vm | StackMode::Dwarf => NativeFrames::OnTop,
                StackMode::Interleaved => NativeFrames::Everywhere,
                StackMode::FramePointer => NativeFrames::ByFramePointer,
                StackMode::JavaOnly => NativeFrames::None,
            },
            uses_vm_structs: !matches!(mode, StackMode::FramePointer | StackMode::Dwarf),
            features: WalkFeatures {
                receivers: has(Feature::Receivers),
                compilations: has(Feature::Compilations),
                addresses: has(Feature::Addresses),
                cross_check: has(Feature::CrossCheck),
            },
            loader: loaded::loader(),
        };
        (Self { wants_asgct: !settings.uses_vm_structs || has(Feature::CrossCheck), ..walk_policy }, settings)
    }

    /// A JVM that is still starting cannot be checked, and counts as supported.
    fn is_supported(&self) -> bool {
        self.vm.walker_support.get().is_none_or(|support| support.is_supported)
    }

    /// The mode in effect, which may change at VMInit.
    pub fn mode(&self) -> StackMode {
        match self.requested {
            StackMode::Vm | StackMode::Interleaved if !self.is_supported() => StackMode::Dwarf,
            mode => mode,
        }
    }

    /// Whether samples hold JVMTI method ids, which are valid only while their class is loaded.
    pub fn uses_method_ids(&self) -> bool {
        self.wants_asgct || !self.is_supported()
    }

    /// Says what our own walker cannot do in this JVM, if the run relies on that walker.
    pub fn warning(&self) -> Option<&'static str> {
        self.vm.walker_support.get()?.warning.as_deref().filter(|_| !self.wants_asgct)
    }

    /// Checks and publishes the layout, once the JVM has started and has reported its `stubs`.
    pub fn on_vm_init(&self, env: &mut JNIEnv, stubs: &Stubs) -> Result<()> {
        let vm = self.vm;
        if vm.walker_support.get().is_none() {
            let support = publish_checked_layout(vm, env, stubs)?;
            vm.walker_support.get_or_init(|| support);
        }
        if self.uses_method_ids() {
            vm.set_events(METHOD_ID_EVENTS, true)?;
            vm.create_all_method_ids(env);
        }
        Ok(())
    }
}

/// Publishes a provisional layout when a starting JVM has generated its interpreter, as Java code is about to run. The
/// layout cannot be checked yet, but a wrong one would only make walks fail.
pub fn on_interpreter_generated(vm: &Vm) -> Option<()> {
    Jvm::published().is_none().then_some(())?;
    let memory = vm.guarded_memory().ok()?;
    let layout = vm.hotspot.layout(&memory).ok()?;
    let jvm = vm.hotspot.for_handlers(&memory, vm.java.env()?.get_raw() as u64, Some(layout))?;
    // `AsyncGetCallTrace` gives nothing until the JVM has started.
    Box::leak(Box::new(jvm)).publish();
    Some(())
}

fn publish_checked_layout(vm: &Vm, env: &mut JNIEnv, stubs: &Stubs) -> Result<WalkerSupport> {
    let memory = vm.guarded_memory()?;
    let (layout, warning) = match vm.hotspot.checked_layout(&memory, vm.jvmti, env, stubs) {
        Ok((layout, Ok(()))) => (Some(layout), None),
        Ok((layout, Err(cause))) => (
            Some(layout),
            Some(format!(
                "stacks of virtual threads lack the frames from before their last yield: {cause:#}"
            )),
        ),
        Err(cause) => (
            None,
            Some(format!(
                "Java stacks are walked with AsyncGetCallTrace, which fails in stubs and reports no compilation tiers, because jvmprof does not recognise this JVM: {cause:#}"
            )),
        ),
    };
    let is_supported = layout.is_some();
    let jvm = vm.hotspot.for_handlers(&memory, env.get_raw() as u64, layout);
    let jvm =
        jvm.context("cannot walk Java stacks, because the layout of this JVM's threads is not recognised")?;
    Box::leak(Box::new(jvm)).publish();
    Ok(WalkerSupport { is_supported, warning })
}
