//! The target of `scripts/fuzz.sh` for recordings, compile logs and collapsed stacks.

#![no_main]

#[path = "../tests/exercise/mod.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes);
});
