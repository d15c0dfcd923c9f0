//! Finishing the run when the process ends without VMDeath.
//!
//! HotSpot sends no VMDeath under `-XX:+ExitOnOutOfMemoryError` or in a crash, nor does native code that calls `exit`.
//! An `exec` ends the run too, since the new program would be killed by a profiling signal that is still pending.
//! Such an end may come from a signal handler, or from a thread that holds any lock. So the hooks here only wake a
//! thread of ours and wait for it, with system calls alone.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use jvmprof_sampler::arch::Jump;
use jvmprof_sampler::detour;

/// The exit goes on after this long, whatever has become of the thread that finishes the run.
const TIMEOUT: Duration = Duration::from_millis(9500);

const WATCHING: u32 = 0;
const EXITING: u32 = 1;
const FINISHED: u32 = 2;

// The hooks are process-wide and get no argument, so their state is static.
static PHASE: AtomicU32 = AtomicU32::new(WATCHING);
/// The process that has the watching thread, or 0. A child from `fork` or `vfork` also calls the hooks.
static PID: AtomicU32 = AtomicU32::new(0);

fn set_phase(phase: u32) {
    PHASE.fetch_max(phase, Ordering::SeqCst);
    // SAFETY: `PHASE` is an aligned 32-bit word.
    unsafe {
        libc::syscall(libc::SYS_futex, PHASE.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX)
    };
}

/// Sleeps for at most `timeout`, and only while the phase is `phase`.
fn sleep_during(phase: u32, timeout: Duration) {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: `PHASE` is an aligned 32-bit word, and `timeout` is valid.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            PHASE.as_ptr(),
            libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
            phase,
            &timeout,
        )
    };
}

/// Has `spawn` start the thread that runs `finish` if the process ends before [`stop_watching`].
pub fn watch(
    spawn: impl FnOnce(Box<dyn FnOnce() + Send>) -> io::Result<()>,
    finish: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    spawn(Box::new(move || {
        while PHASE.load(Ordering::SeqCst) == WATCHING {
            sleep_during(WATCHING, Duration::from_secs(3600));
        }
        if PHASE.load(Ordering::SeqCst) == EXITING {
            finish();
            set_phase(FINISHED);
        }
    }))?;
    PID.store(std::process::id(), Ordering::SeqCst);
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(before_exit) };
    Ok(())
}

/// VMDeath has finished the run.
pub fn stop_watching() {
    PID.store(0, Ordering::SeqCst);
}

extern "C" fn before_exit() {
    if PID.load(Ordering::SeqCst) != std::process::id() {
        return;
    }
    set_phase(EXITING);
    let start = Instant::now();
    while let Some(left) =
        TIMEOUT.checked_sub(start.elapsed()).filter(|_| PHASE.load(Ordering::SeqCst) == EXITING)
    {
        sleep_during(EXITING, left);
    }
}

/// Defines the hooks on functions that end the process without running `atexit` handlers. A hook leaves no frame
/// behind, so a core dump shows the function's real caller.
macro_rules! hooks {
    ($($function:ident: $hook:ident, $before:ident;)+) => {
        unsafe extern "C" {
            $(fn $function();)+
        }
        $(
            detour!($hook, $before);

            extern "C" fn $before(status: usize) -> Jump {
                before_exit();
                Jump { target: $function as *const () as usize, argument: status }
            }
        )+

        /// The name of each function, its address, and its hook's.
        pub fn hooks() -> impl Iterator<Item = (&'static std::ffi::CStr, *const (), *const ())> {
            let name = |bytes: &'static str| std::ffi::CStr::from_bytes_until_nul(bytes.as_bytes()).unwrap_or_default();
            [$((name(concat!(stringify!($function), "\0")), $function as *const (), $hook as *const ())),+].into_iter()
        }
    };
}

hooks! {
    _exit: posix_exit_hook, before_posix_exit;
    _Exit: c_exit_hook, before_c_exit;
    quick_exit: quick_exit_hook, before_quick_exit;
    abort: abort_hook, before_abort;
    execve: execve_hook, before_execve;
    execv: execv_hook, before_execv;
    execvp: execvp_hook, before_execvp;
    execvpe: execvpe_hook, before_execvpe;
    execl: execl_hook, before_execl;
    execle: execle_hook, before_execle;
    execlp: execlp_hook, before_execlp;
    fexecve: fexecve_hook, before_fexecve;
}
