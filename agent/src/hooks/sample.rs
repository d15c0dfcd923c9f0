//! Records a sample from inside a hook on a function of the C library.

use std::time::Duration;

use jvmprof_sampler::arch::Registers;
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::HookedFunction;
use jvmprof_sampler::sync_sample::{self, SampleRequest, StackSource};

use crate::current_run;
use crate::memory::Role;

/// Whether the calling thread's calls belong in the profile. Those of the agent's own threads do not, and a forked
/// child has no run.
pub fn is_wanted() -> bool {
    current_run::exists() && Role::current() == Role::Application
}

/// `at` has the registers of the hook's own frame. This neither allocates nor locks, so it cannot re-enter a hook.
pub fn record(
    function: HookedFunction,
    at: &Registers,
    payload: Payload,
    time: Duration,
    weight: u64,
) -> bool {
    let request = SampleRequest { payload, time, weight, class: &[], agent_frames: 0 };
    sync_sample::record(&request, StackSource::Hook(function, at))
}
