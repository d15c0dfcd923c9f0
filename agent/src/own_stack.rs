//! Records the samples that a Java thread takes of itself, in a JVMTI callback or a native method.

use jvmprof_sampler::record::RawFrame;
use jvmprof_sampler::sync_sample::{self, SampleRequest, StackSource};

use crate::support::Structures;
use crate::vm::Vm;

/// Returns whether the sample was written. If our own walker does not understand the JVM, JVMTI walks the stack,
/// because `AsyncGetCallTrace` fails under most of the stubs through which compiled code calls the JVM.
pub fn record(request: &SampleRequest) -> bool {
    let Some(vm) = Vm::get().filter(|vm| vm.support.lacks(Structures::Stacks)) else {
        return sync_sample::record(request, StackSource::Java);
    };
    let Some(capacity) = sync_sample::frame_capacity() else { return false };
    let pack = |(method, bci)| RawFrame::JavaById { method, bci }.pack();
    let frames = vm.jvmti.own_stack(capacity).ok().map(|frames| frames.map(pack).collect::<Vec<_>>());
    sync_sample::record(request, frames.as_deref().map_or(StackSource::Java, StackSource::Frames))
}
