//! Triggers, which signal a thread when a sample is due and count how many samples each signal stands for.
//!
//! Each thread has a [`Trigger`], which follows a [`SamplingPlan`] with a perf_event counter or a CPU timer.

mod counter;
mod due;
mod error;
mod perf_abi;
mod perf_buffer;
mod periods;
mod plan;
pub(crate) mod quota;
mod seccomp;
mod stats;
mod thread_trigger;
mod timer;

pub use counter::{check_permission, events_per_signal, open_for_transfer, try_open, warm_up};
pub(crate) use due::DueSamples;
pub(crate) use error::ErrorLog;
pub use error::{ArmError, Denial, ERROR_KINDS};
pub(crate) use perf_buffer::CallChain;
pub use plan::{CounterScope, EventSampling, PerfEventSpec, SamplingPlan};
pub use thread_trigger::Trigger;
pub use timer::set_process_timer;
