//! Black-box tests of the commands that read recordings.

mod application;
mod convert;
mod damage;
mod diff;
mod fields;
mod gc;
mod inputs;
mod inspect;
mod jit;
mod samples;
mod summary;
mod support;
