//! The target of `scripts/fuzz.sh` for heap dumps.

#![no_main]

#[path = "../../heap/tests/exercise/mod.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes);
});
