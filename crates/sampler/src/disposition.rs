//! Installs signal handlers in front of earlier ones, and passes foreign signals on to those.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use core::{mem, ptr};

use crate::syscall::{Errno, input, output, syscall};
use crate::tid::Tid;

pub(crate) type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
/// The C library's `sigaction`. The caller looks it up, since `libjsig` hides it behind one that only records.
pub type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

/// The `si_value` that identifies the signals of the sampler's timers and of its wall clock.
pub(crate) const SIGNAL_COOKIE: usize = 0x6a76_6d70_726f_6621;

/// The `fcntl` commands that direct a descriptor's signals, which the `libc` crate lacks.
pub(crate) const F_SETSIG: u64 = 10;
pub(crate) const F_GETSIG: u64 = 11;
pub(crate) const F_SETOWN_EX: u64 = 15;
pub(crate) const F_GETOWN_EX: u64 = 16;
pub(crate) const F_OWNER_TID: u32 = 0;

/// Whether each instance of `signal` is queued. Instances of other signals merge while one is pending.
pub(crate) fn is_real_time(signal: c_int) -> bool {
    signal >= 32
}

/// Sends `signal`, with [`SIGNAL_COOKIE`], to a thread of process `pid`.
pub(crate) fn queue_with_cookie(pid: u32, tid: Tid, signal: c_int) -> Result<(), Errno> {
    let mut info = [0u64; size_of::<libc::siginfo_t>() / 8];
    // These words hold `si_signo`, `si_code`, `si_pid` and `si_value`.
    info[..4].copy_from_slice(&[
        signal as u64,
        libc::SI_QUEUE as u32 as u64,
        pid.into(),
        SIGNAL_COOKIE as u64,
    ]);
    // SAFETY: `info` is as large as a `siginfo_t`.
    unsafe { syscall(libc::SYS_rt_tgsigqueueinfo, [pid.into(), tid.0.into(), signal as u64, input(&info)]) }
        .map(drop)
}

/// The disposition that a signal had before the sampler installed its handler.
struct PreviousHandler {
    function: AtomicUsize,
    takes_info: AtomicBool,
    is_replaced: AtomicBool,
}

/// Indexed by signal number.
static PREVIOUS: [PreviousHandler; 65] = [const {
    PreviousHandler {
        function: AtomicUsize::new(libc::SIG_DFL),
        takes_info: AtomicBool::new(false),
        is_replaced: AtomicBool::new(false),
    }
}; 65];

/// The kernel's `struct sigaction`: the handler, the flags, the restorer and the mask.
type KernelSigaction = [usize; 4];

/// Whether `handler` is the current handler of `signal`.
pub(crate) fn is_installed(signal: c_int, handler: Handler) -> bool {
    let mut action = KernelSigaction::default();
    // SAFETY: `action` is valid for writing, and no new disposition is given.
    _ = unsafe { syscall(libc::SYS_rt_sigaction, [signal as u64, 0, output(&mut action), 8]) };
    action[0] == handler as usize
}

/// Restores the default action of `signal`.
pub(crate) fn reset(signal: c_int) {
    // SAFETY: zeroes stand for `SIG_DFL` with no flags.
    _ = unsafe { syscall(libc::SYS_rt_sigaction, [signal as u64, input(&KernelSigaction::default()), 0, 8]) };
}

/// Re-raises `signal` with its default action, which ends the process once the running handler returns.
pub(crate) fn raise_default(signal: c_int) {
    reset(signal);
    // SAFETY: the call takes plain numbers.
    _ = unsafe { syscall(libc::SYS_tkill, [Tid::current().0.into(), signal as u64]) };
}

/// Installs `handler` for the life of the process. `adjust` may change the flags and mask of the previous disposition.
///
/// A signal is taken over only once. A later handler may forward to `handler`, and forwarding back to it would loop.
pub(crate) fn install(
    sigaction: Sigaction,
    signal: c_int,
    handler: Handler,
    adjust: impl FnOnce(&mut libc::sigaction),
) -> Result<(), Errno> {
    // SAFETY: the C library returns the calling thread's own, always valid, `errno`.
    let check = |result| if result == 0 { Ok(()) } else { Err(Errno(unsafe { *libc::__errno_location() })) };
    let previous = PREVIOUS.get(signal as usize).ok_or(Errno(libc::EINVAL))?;
    // SAFETY: zeroes are a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    // SAFETY: this call only reads the disposition.
    check(unsafe { sigaction(signal, ptr::null(), &mut action) })?;
    if previous.is_replaced.load(Ordering::Acquire) && action.sa_sigaction > libc::SIG_IGN {
        return Ok(());
    }
    previous.takes_info.store(action.sa_flags & libc::SA_SIGINFO != 0, Ordering::Release);
    previous.function.store(action.sa_sigaction, Ordering::Release);
    adjust(&mut action);
    action.sa_sigaction = handler as usize;
    action.sa_flags |= libc::SA_SIGINFO;
    // SAFETY: `handler` has the signature that SA_SIGINFO calls for, and the library is never unloaded.
    check(unsafe { sigaction(signal, &action, ptr::null_mut()) })?;
    previous.is_replaced.store(true, Ordering::Release);
    Ok(())
}

/// Gives `signal` back to its previous handler, if `handler` still has it. It can then be taken over again.
pub(crate) fn uninstall(sigaction: Sigaction, signal: c_int, handler: Handler) {
    let Some(previous) = PREVIOUS.get(signal as usize).filter(|_| is_installed(signal, handler)) else {
        return;
    };
    // SAFETY: zeroes are a valid `sigaction`, and the previous handler gets the flags that it had.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction = previous.function.load(Ordering::Acquire);
        if !previous.takes_info.load(Ordering::Acquire) {
            action.sa_flags &= !libc::SA_SIGINFO;
        }
        sigaction(signal, &action, ptr::null_mut());
    }
    previous.is_replaced.store(false, Ordering::Release);
}

/// The disposition that `signal` had before: `SIG_DFL`, `SIG_IGN` or the address of a handler.
pub(crate) fn previous(signal: c_int) -> libc::sighandler_t {
    PREVIOUS.get(signal as usize).map_or(libc::SIG_DFL, |previous| previous.function.load(Ordering::Acquire))
}

/// Calls the previous handler of `signal`, and returns false if there was none.
///
/// # Safety
/// The arguments must be those that the kernel gave to a handler.
pub(crate) unsafe fn forward(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    let Some(previous) = PREVIOUS.get(signal as usize) else { return false };
    let function = previous.function.load(Ordering::Acquire);
    if function <= libc::SIG_IGN {
        return false;
    }
    // SAFETY: `function` was installed as a handler of the kind that `takes_info` says.
    unsafe {
        if previous.takes_info.load(Ordering::Acquire) {
            mem::transmute::<usize, Handler>(function)(signal, info, context);
        } else {
            mem::transmute::<usize, unsafe extern "C" fn(c_int)>(function)(signal);
        }
    }
    true
}

/// Whether the interrupted code had `signal` blocked.
pub(crate) fn was_blocked(context: &libc::ucontext_t, signal: c_int) -> bool {
    // SAFETY: the first word of a `sigset_t` holds signals 1 to 64.
    let mask = unsafe { *ptr::from_ref(&context.uc_sigmask).cast::<u64>() };
    mask.wrapping_shr(signal as u32 - 1) & 1 != 0
}

/// Whether the calling thread blocks one of `signals`.
pub(crate) fn blocks_any(signals: [c_int; 2]) -> bool {
    let mut mask = 0u64;
    // SAFETY: `mask` has room for the kernel's signal set, and no new mask is given.
    _ = unsafe { syscall(libc::SYS_rt_sigprocmask, [0, 0, output(&mut mask), 8]) };
    signals.into_iter().any(|signal| mask.wrapping_shr(signal as u32 - 1) & 1 != 0)
}
