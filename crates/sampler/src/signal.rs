//! Installing a handler in front of another, and passing on what is not ours.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use core::{mem, ptr};

use crate::Errno;
use crate::threads::Tid;

pub(crate) type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
/// The C library's `sigaction`. The caller finds it, since `libjsig` hides it behind one that only queues.
pub type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

/// Rides on the signals that we or our timers send, to tell them from others.
pub(crate) const MARK: usize = 0x6a76_6d70_726f_6621;

/// Has a thread of this process take the samples that it owes.
pub fn send(pid: u32, tid: Tid, signal: c_int) {
    let mut info = [0u64; size_of::<libc::siginfo_t>() / 8];
    // The number, the code, the sender and the value.
    info[..4].copy_from_slice(&[signal as u64, libc::SI_QUEUE as u32 as u64, pid.into(), MARK as u64]);
    // SAFETY: `info` is as large as a `siginfo_t`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, tid.0, signal, &info) };
}

/// The handler that ours replaced.
struct Earlier {
    function: AtomicUsize,
    takes_info: AtomicBool,
    replaced: AtomicBool,
}

static EARLIER: [Earlier; 65] = [const {
    Earlier {
        function: AtomicUsize::new(libc::SIG_DFL),
        takes_info: AtomicBool::new(false),
        replaced: AtomicBool::new(false),
    }
}; 65];

fn current(sigaction: Sigaction, signal: c_int) -> Result<libc::sigaction, Errno> {
    // SAFETY: zeroes are a valid `sigaction`, and this call only reads the disposition.
    unsafe {
        let mut action = mem::zeroed();
        Errno::check(sigaction(signal, ptr::null(), &mut action).into()).map(|_| action)
    }
}

/// Whether `handler` is the first to see `signal`.
pub(crate) fn is_installed(sigaction: Sigaction, signal: c_int, handler: Handler) -> bool {
    current(sigaction, signal).is_ok_and(|action| action.sa_sigaction == handler as usize)
}

/// Installs `handler` for good. `adjust` gets the earlier disposition to set flags and mask in.
///
/// A signal is taken over only once: whoever came after us may forward to us, and we to them would loop.
pub(crate) fn install(
    sigaction: Sigaction,
    signal: c_int,
    handler: Handler,
    adjust: impl FnOnce(&mut libc::sigaction),
) -> Result<(), Errno> {
    let earlier = EARLIER.get(signal as usize).ok_or(Errno(libc::EINVAL))?;
    let mut action = current(sigaction, signal)?;
    if earlier.replaced.load(Ordering::Acquire) && action.sa_sigaction > libc::SIG_IGN {
        return Ok(());
    }
    earlier.takes_info.store(action.sa_flags & libc::SA_SIGINFO != 0, Ordering::Release);
    earlier.function.store(action.sa_sigaction, Ordering::Release);
    adjust(&mut action);
    action.sa_sigaction = handler as usize;
    action.sa_flags |= libc::SA_SIGINFO;
    // SAFETY: `handler` has the signature that SA_SIGINFO calls for, and the library is never unloaded.
    Errno::check(unsafe { sigaction(signal, &action, ptr::null_mut()) }.into())?;
    earlier.replaced.store(true, Ordering::Release);
    Ok(())
}

/// Calls the handler that ours replaced, and returns false if there was none.
///
/// # Safety
/// The arguments must be those that the kernel gave to a handler.
pub(crate) unsafe fn forward(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    let Some(earlier) = EARLIER.get(signal as usize) else { return false };
    let function = earlier.function.load(Ordering::Acquire);
    if function <= libc::SIG_IGN {
        return false;
    }
    // SAFETY: `function` was installed as a handler of the kind that `takes_info` says.
    unsafe {
        if earlier.takes_info.load(Ordering::Acquire) {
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
