//! Black-box tests of the commands that read recordings.

mod application;
mod compile_logs;
mod convert;
mod damage;
mod diff;
mod fields;
mod filters;
mod gc;
mod inputs;
mod inspect;
mod jit;
mod recorders;
mod samples;
mod summary;
mod support;
