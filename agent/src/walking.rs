//! Choosing how stacks are walked, and telling the handlers about the JVM as it comes to life.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Feature, Options, StackMode};
use jvmprof_sampler::jvm::Jvm;
use jvmprof_sampler::walk::{Features, NativeFrames, Settings};
use jvmprof_symbols::loaded;

use crate::jvmti::{Jni, events};
use crate::vm::Vm;

/// Whether our own walker understands this JVM, once that is known, and what it lacks.
static VERDICT: OnceLock<(bool, Option<Message>)> = OnceLock::new();
/// Whether the current run has asked for `AsyncGetCallTrace`.
static IS_CALL_TRACE_WANTED: AtomicBool = AtomicBool::new(false);

fn is_understood() -> bool {
    VERDICT.get().is_none_or(|&(is_understood, _)| is_understood)
}

/// The mode that `options` get, as far as is known.
pub fn mode(options: &Options) -> StackMode {
    let is_mixed = options.features.contains(&Feature::Interleaved);
    match options.stack_mode.unwrap_or(StackMode::Vm) {
        StackMode::Vm | StackMode::Interleaved if !is_understood() => StackMode::Dwarf,
        StackMode::Vm if is_mixed => StackMode::Interleaved,
        mode => mode,
    }
}

pub fn settings(options: &Options) -> Settings {
    let (mode, has) = (mode(options), |feature| options.features.contains(&feature));
    Settings {
        depth: options.depth,
        kept_depth: options.kept_depth,
        native: match mode {
            StackMode::Vm | StackMode::Dwarf => NativeFrames::OnTop,
            StackMode::Interleaved => NativeFrames::Everywhere,
            StackMode::FramePointer => NativeFrames::ByFramePointer,
            StackMode::JavaOnly => NativeFrames::None,
        },
        own_walker: !matches!(mode, StackMode::FramePointer | StackMode::Dwarf),
        features: Features {
            receivers: has(Feature::Receivers),
            compilations: has(Feature::Compilations),
            addresses: has(Feature::Addresses),
            second_opinion: has(Feature::CrossCheck),
        },
        loader: loaded::loader(),
    }
}

/// Whether the current run's samples have method ids, which are good only while their class is loaded.
pub fn uses_method_ids() -> bool {
    IS_CALL_TRACE_WANTED.load(Ordering::Relaxed) || !is_understood()
}

/// What our own walker cannot do in this JVM.
pub fn shortcoming() -> Option<&'static Message> {
    VERDICT.get()?.1.as_ref().filter(|_| !IS_CALL_TRACE_WANTED.load(Ordering::Relaxed))
}

pub fn begin(settings: &Settings) {
    IS_CALL_TRACE_WANTED.store(!settings.own_walker || settings.features.second_opinion, Ordering::Relaxed);
}

/// A starting JVM has generated its interpreter, so Java code is about to run. It cannot be checked yet, but
/// a wrong layout would only make walks fail.
pub fn meet_interpreter(vm: &Vm) -> Option<()> {
    Jvm::published().is_none().then_some(())?;
    let memory = vm.guarded_memory().ok()?;
    let layout = vm.hotspot.layout(&memory, vm.jvmti.release()).ok()?;
    let jvm = vm.hotspot.for_handlers(&memory, vm.java.env_address()?, Some(layout))?;
    // `AsyncGetCallTrace` gives nothing until the JVM has started.
    Box::leak(Box::new(jvm)).publish();
    Some(())
}

/// The JVM has started, and has reported its stubs.
pub fn meet_live_vm(vm: &Vm, jni: &Jni) -> Result<()> {
    if VERDICT.get().is_none() {
        let memory = vm.guarded_memory()?;
        let warning = |text| Some(Message { severity: Severity::Warning, text });
        let (layout, message) = match vm.hotspot.checked_layout(&memory, vm.jvmti, jni) {
            Ok((layout, Ok(()))) => (Some(layout), None),
            Ok((layout, Err(cause))) => {
                (Some(layout), warning(format!("stacks of virtual threads are cut after a yield: {cause:#}")))
            }
            Err(cause) => (
                None,
                warning(format!(
                    "walking Java stacks with AsyncGetCallTrace, which fails in stubs and tells no tiers, as this JVM is not understood: {cause:#}"
                )),
            ),
        };
        let is_understood = layout.is_some();
        let jvm = vm.hotspot.for_handlers(&memory, jni.address(), layout);
        Box::leak(Box::new(
            jvm.context("this JVM does not describe its threads, so Java stacks cannot be walked")?,
        ))
        .publish();
        VERDICT.get_or_init(|| (is_understood, message));
    }
    if uses_method_ids() {
        vm.set_events(events::FOR_METHOD_IDS, true)?;
        vm.create_all_method_ids(jni);
    }
    Ok(())
}
