//! Black-box tests of the commands that read recordings.

mod annotate;
mod application;
mod compile_logs;
mod convert;
mod damage;
mod diff;
mod fields;
mod filters;
mod gc;
mod heap_findings;
mod heap_inputs;
mod heap_sizes;
mod inputs;
mod inspect;
mod jit;
mod old_objects;
mod recorders;
mod samples;
mod summary;
mod support;
