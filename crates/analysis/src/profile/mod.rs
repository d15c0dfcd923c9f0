//! The aggregated profile, and the tables that it is made of.

mod account;
mod aggregate;
mod amount;
mod blocked;
mod call_events;
mod code_log;
mod detail;
mod durations;
mod intern;
mod jit_log;
mod label_sets;
mod markers;
mod operations;
mod safepoints;
mod sink;
mod stack_table;
mod timeline;
mod timings;

pub use account::{Account, Trace};
pub use aggregate::Profile;
pub use amount::Amount;
pub(crate) use blocked::{BlockedWait, ThreadIdentity};
pub use code_log::CodeLog;
pub use detail::Detail;
pub(crate) use durations::Durations;
pub(crate) use jit_log::JitLog;
pub(crate) use operations::{LoggedCall, LoggedStall, Observation, Observed, Operation};
pub(crate) use safepoints::SafepointWait;
pub use timeline::Timeline;
