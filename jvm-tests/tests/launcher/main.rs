//! Black-box tests of the launcher on real JVMs, one module for each feature.

mod actions;
mod attaching;
mod collect;
mod containers;
mod control_socket;
mod cycles;
mod doctor;
mod engines;
mod errors;
mod guards;
mod guide;
mod java_api;
mod jdk_recorder;
mod long_runs;
mod push;
mod reports;
mod run;
mod setup_kernel;
mod shortages;
mod stalls;
mod support;
mod targets;
mod top;
mod unfamiliar_jvm;
