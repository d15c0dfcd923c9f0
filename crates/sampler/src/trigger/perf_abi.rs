//! The kernel's perf_event constants and field offsets, which `build.rs` takes from `perf-event-open-sys`.

include!(concat!(env!("OUT_DIR"), "/perf_abi.rs"));
