//! Copies what the sampler needs of the perf_event interface out of `perf-event-open-sys`.
//!
//! That crate links the standard library, which signal handlers must not be able to reach.

use std::mem::offset_of;
use std::path::Path;

use perf_event_open_sys::bindings::{self as kernel, perf_event_attr, perf_event_mmap_page};

/// The bit fields of `perf_event_attr` follow `read_format`.
const FLAGS: usize = offset_of!(perf_event_attr, read_format) + size_of::<u64>();

/// The word of bit fields after `set` has turned one of them on.
fn flag(set: fn(&mut perf_event_attr, u64)) -> u64 {
    let mut attributes = perf_event_attr::default();
    set(&mut attributes, 1);
    // SAFETY: the offset is that of an aligned word inside the structure.
    unsafe { (&raw const attributes).byte_add(FLAGS).cast::<u64>().read() }
}

macro_rules! constants {
    ($($type:ty: $($name:ident $(= $value:expr)?),+;)+) => {
        [$($(format!(
            "pub const {}: {} = {};\n",
            stringify!($name),
            stringify!($type),
            constants!(@value $name $($value)?)
        )),+),+].concat()
    };
    (@value $name:ident) => { kernel::$name };
    (@value $name:ident $value:expr) => { $value };
}

fn main() {
    let source = constants! {
        u32: PERF_TYPE_SOFTWARE, PERF_RECORD_LOST, PERF_RECORD_THROTTLE, PERF_RECORD_UNTHROTTLE, PERF_RECORD_SAMPLE;
        u64: PERF_COUNT_SW_CPU_CLOCK, PERF_SAMPLE_CALLCHAIN, PERF_FLAG_FD_CLOEXEC, PERF_CONTEXT_MAX,
            PERF_EVENT_IOC_ENABLE = kernel::ENABLE,
            PERF_EVENT_IOC_REFRESH = kernel::REFRESH,
            DISABLED = flag(perf_event_attr::set_disabled),
            EXCLUDE_KERNEL = flag(perf_event_attr::set_exclude_kernel),
            EXCLUDE_CALLCHAIN_KERNEL = flag(perf_event_attr::set_exclude_callchain_kernel),
            EXCLUDE_CALLCHAIN_USER = flag(perf_event_attr::set_exclude_callchain_user);
        usize: PERF_ATTR_SIZE_VER1,
            ATTR_TYPE = offset_of!(perf_event_attr, type_),
            ATTR_SIZE = offset_of!(perf_event_attr, size),
            ATTR_CONFIG = offset_of!(perf_event_attr, config),
            ATTR_SAMPLE_PERIOD = offset_of!(perf_event_attr, __bindgen_anon_1),
            ATTR_SAMPLE_TYPE = offset_of!(perf_event_attr, sample_type),
            ATTR_FLAGS = FLAGS,
            ATTR_BP_TYPE = offset_of!(perf_event_attr, bp_type),
            ATTR_CONFIG1 = offset_of!(perf_event_attr, __bindgen_anon_3),
            ATTR_CONFIG2 = offset_of!(perf_event_attr, __bindgen_anon_4),
            PAGE_LOCK = offset_of!(perf_event_mmap_page, lock),
            PAGE_TIME_ENABLED = offset_of!(perf_event_mmap_page, time_enabled),
            PAGE_TIME_RUNNING = offset_of!(perf_event_mmap_page, time_running),
            PAGE_DATA_HEAD = offset_of!(perf_event_mmap_page, data_head),
            PAGE_DATA_TAIL = offset_of!(perf_event_mmap_page, data_tail);
        u32: HEADER_SIZE_SHIFT = 8 * offset_of!(kernel::perf_event_header, size);
    };
    let folder = std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    std::fs::write(Path::new(&folder).join("perf_abi.rs"), source).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
