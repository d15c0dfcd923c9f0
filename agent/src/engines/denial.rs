//! The messages for a perf_event counter or a timer that the process may not have.

use jvmprof_sampler::trigger::Denial;

use crate::process::os_error;

pub const PARANOID_FIX: &str = "run sysctl kernel.perf_event_paranoid=1";

/// Why a counter or timer was denied, and what the user can do about it.
pub fn explain_denial(denial: Denial) -> (String, String) {
    let (cause, fix) = match denial {
        Denial::Kernel(errno) => {
            let fix = format!("{PARANOID_FIX}, and in a container let seccomp allow perf_event_open");
            return (os_error(errno).to_string(), fix);
        }
        Denial::SeccompKills => (
            "a seccomp filter kills a process that calls perf_event_open",
            "allow that call, in systemd with SystemCallFilter=perf_event_open",
        ),
        Denial::SeccompUnprobed => (
            "a seccomp filter is new or could not be tested, and might kill on perf_event_open",
            "if the filter applies to all threads, start profiling again so that jvmprof tests it",
        ),
        Denial::Mappings => ("the JVM is close to its limit on memory mappings", "raise vm.max_map_count"),
        Denial::Descriptors => ("the JVM is close to its limit on open files", "raise ulimit -n"),
        Denial::SignalQueue => {
            ("CPU timers have used their half of the limit on pending signals", "raise ulimit -i")
        }
    };
    (cause.into(), fix.into())
}
