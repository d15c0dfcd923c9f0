//! Records a call of an operation as a marker, which has no stack.

use std::time::Duration;

use jni::JNIEnv;
use jvmprof_collector::CallText;
use jvmprof_model::CallKind;
use jvmprof_sampler::record::MarkerKind;
use jvmprof_sampler::sync_sample;

use crate::vm::Vm;

pub struct EndedCall<'a> {
    pub operation: &'a str,
    pub kind: CallKind,
    pub start: Duration,
    /// The duration in nanoseconds.
    pub length: u64,
    pub threshold: Duration,
    /// See [`CallText::ids`].
    pub ids: &'a [u8],
}

/// The id of the virtual thread that is running, if there is one.
fn virtual_thread(env: &mut JNIEnv) -> Option<u64> {
    let vm = Vm::get()?;
    let (class, thread) = (vm.virtual_threads_in_use()?, vm.jvmti.current_thread(env)?);
    env.is_instance_of(&thread, class).ok()?.then_some(vm.live()?.thread_id.get(env, &thread))
}

pub fn record(env: &mut JNIEnv, &EndedCall { operation, kind, start, length, threshold, ids }: &EndedCall) {
    let text = CallText { kind, threshold, virtual_thread: virtual_thread(env).unwrap_or(0), operation, ids };
    sync_sample::mark(MarkerKind::Call, start, length, &text.encode());
}
