//! What this process may do, and ways to give a JVM less.

use std::io;
use std::os::unix::process::CommandExt;

use jvm_tests::{Jvm, skip};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};
use nix::unistd::{Uid, close};

use super::procfs;

/// Whether this is root; if not, says that the test is skipped.
pub fn have_root() -> bool {
    require(Uid::effective().is_root(), "it needs root")
}

/// Whether perf_events may sample the kernel here; if not, says that the test is skipped.
pub fn have_perf_events() -> bool {
    // A `perf_event_attr` for the software CPU clock: type 1, and zero for all else.
    let mut attributes = [0u32; 32];
    attributes[0] = 1;
    // SAFETY: the buffer is longer than the 64 bytes that a size of zero stands for.
    let counter = unsafe { libc::syscall(libc::SYS_perf_event_open, attributes.as_mut_ptr(), 0, -1, -1, 0) };
    let opened = counter >= 0 && close(counter as i32).is_ok();
    have_root() && require(opened, "perf_events are forbidden here")
}

/// Whether other users get perf_events for user mode only; if not, says that the test is skipped.
pub fn have_user_only_perf_events() -> bool {
    let is_usual = procfs::kernel_setting("perf_event_paranoid").is_ok_and(|level| level == 2);
    have_perf_events() && require(is_usual, "kernel.perf_event_paranoid is not 2")
}

fn require(condition: bool, otherwise: &str) -> bool {
    if !condition {
        skip(otherwise);
    }
    condition
}

/// Runs as another user. The one capability left opens files, because the checkout may be private to root.
pub fn as_user(jvm: Jvm, uid: u32) -> Jvm {
    let (user, group) = (format!("--reuid={uid}"), format!("--regid={uid}"));
    let setpriv = jvm.under(["setpriv", &user, &group, "--clear-groups", "--securebits=+no_setuid_fixup"]);
    setpriv.under(["--inh-caps=-all,+dac_override", "--ambient-caps=+dac_override"]).flag("-XX:-UsePerfData")
}

/// Makes `perf_event_open` fail with `EPERM`, as the default seccomp profile of a container does.
pub fn without_perf_events(jvm: Jvm) -> Jvm {
    // SAFETY: the hook only makes system calls, which is allowed between fork and exec.
    jvm.adjust(|command| _ = unsafe { command.pre_exec(forbid_perf_events) })
}

fn forbid_perf_events() -> io::Result<()> {
    let step =
        |code: u32, k: u32, skip_if_false: u8| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_perf_event_open as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: the program and its steps outlive the call, which copies them.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
