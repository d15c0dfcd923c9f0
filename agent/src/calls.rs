//! Records a call of an operation as a marker, which has no stack.

use std::time::Duration;

use jni::JNIEnv;
use jvmprof_collector::CallText;
use jvmprof_model::CallKind;
use jvmprof_sampler::record::MarkerKind;
use jvmprof_sampler::sync_sample;
use jvmprof_sampler::threads::Tid;

use crate::current_run;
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
    let vm = Vm::get().filter(|vm| vm.may_have_virtual_threads())?;
    let thread = vm.jvmti.current_thread(env)?;
    let id = vm.live()?.thread_id.get(env, &thread);
    let carrier = current_run::get()?.session.threads.java_id(Tid::current());
    (carrier != 0 && carrier != id).then_some(id)
}

pub fn record(env: &mut JNIEnv, &EndedCall { operation, kind, start, length, threshold, ids }: &EndedCall) {
    let text = CallText { kind, threshold, virtual_thread: virtual_thread(env).unwrap_or(0), operation, ids };
    sync_sample::mark(MarkerKind::Call, start, length, &text.encode());
}
