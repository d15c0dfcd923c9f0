//! Checks the attributes that each form of event name gives, against the kernel's headers and a fake sysfs.

use std::ffi::CStr;

use perf_event_open_sys::bindings as kernel;

use super::*;
use jvmprof_sampler::trigger::PerfEventSpec;

const FILES: [(&str, &str); 11] = [
    ("bus/event_source/devices/cpu/type", "4"),
    ("bus/event_source/devices/cpu/format/event", "config:0-7,32-35"),
    ("bus/event_source/devices/cpu/format/umask", "config:8-15"),
    ("bus/event_source/devices/cpu/format/edge", "config:18"),
    ("bus/event_source/devices/cpu/format/ldlat", "config1:0-15"),
    ("bus/event_source/devices/cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ("bus/event_source/devices/kprobe/type", "8"),
    ("bus/event_source/devices/kprobe/format/retprobe", "config:0"),
    ("bus/event_source/devices/uprobe/type", "9"),
    ("kernel/debug/tracing/events/syscalls/sys_enter_open/id", "612"),
    ("kernel/debug/tracing/events/sched/sched_switch/id", "300"),
];

fn parse(name: &str) -> Result<ParsedEvent> {
    let sys = tempfile::tempdir()?;
    for (path, text) in FILES.map(|(path, text)| (sys.path().join(path), text)) {
        std::fs::create_dir_all(path.parent().unwrap())?;
        std::fs::write(path, format!("{text}\n"))?;
    }
    super::parse(name, sys.path())
}

fn attributes(name: &str) -> (u32, [u64; 3]) {
    let PerfEventSpec { kind, config, .. } = parse(name).unwrap().event;
    (kind, config)
}

#[test]
fn named_events_have_the_kernels_numbers() {
    use kernel::*;
    let cache =
        |cache, operation: u32, result: u32| (PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16);
    let load_misses = |of| cache(of, PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS);
    for (name, (kind, config)) in [
        ("page-faults", (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS)),
        ("context-switches", (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES)),
        ("cpu-migrations", (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS)),
        ("major-faults", (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ)),
        ("Cycles", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)),
        ("instructions", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)),
        ("cache-references", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES)),
        ("cache-misses", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES)),
        ("branch-instructions", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS)),
        ("branch-misses", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES)),
        ("bus-cycles", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES)),
        ("ref-cycles", (PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES)),
        ("L1-dcache-load-misses", load_misses(PERF_COUNT_HW_CACHE_L1D)),
        ("LLC-load-misses", load_misses(PERF_COUNT_HW_CACHE_LL)),
        ("dTLB-load-misses", load_misses(PERF_COUNT_HW_CACHE_DTLB)),
        (
            "node-stores",
            cache(PERF_COUNT_HW_CACHE_NODE, PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
        ),
        ("r4d2", (PERF_TYPE_RAW, 0x4d2)),
        ("trace:77", (PERF_TYPE_TRACEPOINT, 77)),
        ("syscalls:sys_enter_open", (PERF_TYPE_TRACEPOINT, 612)),
    ] {
        assert_eq!(attributes(name), (kind, [config.into(), 0, 0]), "{name}");
    }
    assert_eq!(parse("sched:sched_switch").unwrap().period, 2);
}

#[test]
fn descriptors_follow_the_pmus_formats() {
    for name in [
        "cpu/event=0xd3,umask=1,edge/",
        "cpu/umask=0x1:event=211:edge=1/",
        "cpu/r401d3/",
        "cpu/config=0x401d3/",
    ] {
        assert_eq!(attributes(name), (4, [0x401d3, 0, 0]), "{name}");
    }
    assert_eq!(attributes("cpu/event=0x1c2/"), (4, [0x1_0000_00c2, 0, 0]));
    assert_eq!(attributes("cpu/mem-loads,ldlat=30/"), (4, [0x1cd, 30, 0]));
}

#[test]
fn probes_carry_their_target() {
    for (name, expected) in [
        ("kprobe:do_sys_open", (8, 0, c"do_sys_open", 0)),
        ("kretprobe:fd_install", (8, 1, c"fd_install", 0)),
        ("uprobe:/usr/lib/libc++.so+0x114790", (9, 0, c"/usr/lib/libc++.so", 0x114790)),
    ] {
        let spec = parse(name).unwrap();
        let PerfEventSpec { kind, config: [config, target, offset], .. } = spec.event;
        // SAFETY: `spec` owns the string.
        assert_eq!((kind, config, unsafe { CStr::from_ptr(target as _) }, offset), expected);
    }
}

#[test]
fn breakpoints_take_an_offset_a_length_an_access_and_an_argument() {
    let malloc = libc::malloc as *const () as u64;
    for (name, address, length, access, argument) in [
        ("malloc", malloc, 8, kernel::HW_BREAKPOINT_X, Some(1)),
        ("malloc+4{2}", malloc + 4, 8, kernel::HW_BREAKPOINT_X, Some(2)),
        ("mem:0x1000+0x10/4:w", 0x1010, 4, kernel::HW_BREAKPOINT_W, None),
        ("mem:0x1000", 0x1000, 1, kernel::HW_BREAKPOINT_RW, None),
    ] {
        let event = PerfEventSpec {
            kind: kernel::PERF_TYPE_BREAKPOINT,
            config: [0, address, length],
            breakpoint_access: access,
        };
        assert_eq!(
            parse(name).unwrap(),
            ParsedEvent { event, period: 1, argument, probe_target: None },
            "{name}"
        );
    }
}

#[test]
fn a_missing_event_gets_its_reason() {
    for (name, reason) in [
        ("ctimre", "the nearest is ctimer"),
        ("No::such", "has a function No::such"),
        ("uncore/event=1/", "no event source uncore"),
        ("cpu/colour=1/", "no event or parameter colour"),
        ("cpu/umask=0x100/", "too large"),
        ("syscalls:sys_enter_nothing", "sys_enter_nothing/id"),
        ("mem:0x1000/3", "1, 2, 4 or 8"),
        ("malloc{7}", "1 to 6"),
    ] {
        let error = format!("{:#}", parse(name).unwrap_err());
        assert!(error.contains(reason), "{error}");
    }
}
