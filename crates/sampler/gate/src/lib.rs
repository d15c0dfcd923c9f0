//! The signal handlers alone, in a library that has no allocator and cannot link a panic.

#![no_std]

#[cfg(feature = "allocates")]
extern crate alloc;

use core::ffi::c_void;

use jvmprof_sampler::{fault, handler, trap};

unsafe extern "C" {
    /// Defined nowhere.
    safe fn a_signal_handler_can_panic() -> !;
    #[cfg(feature = "calls-malloc")]
    safe fn malloc(size: usize) -> *mut c_void;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    a_signal_handler_can_panic()
}

/// Keeps the handlers, and all the code that they reach, from being optimised out of the library.
///
/// # Safety
/// This function must never be called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn handlers(
    signal: i32,
    info: *mut c_void,
    context: *mut c_void,
    state: *const c_void,
) {
    #[cfg(feature = "allocates")]
    core::hint::black_box(alloc::boxed::Box::new(signal));
    #[cfg(feature = "panics")]
    core::hint::black_box([1, 2, 3][signal as usize]);
    #[cfg(feature = "calls-malloc")]
    core::hint::black_box(malloc(1));
    // SAFETY: it is never called.
    unsafe {
        // If this state were never published, the optimiser would remove the code that uses it.
        jvmprof_sampler::session::Session::activate(&*state.cast());
        jvmprof_sampler::jvm::Jvm::publish(&*state.cast());
        jvmprof_sampler::labels::LabelTable::publish(&*state.cast());
        jvmprof_sampler::last_sample::LastSampleTimes::publish(&*state.cast());
        jvmprof_sampler::window::insert(&*state.cast(), *state.cast());
        handler::on_signal(signal, info.cast(), context);
        fault::on_fault(signal, info.cast(), context);
        trap::redirect(signal as usize % 2, state as u64, info as u64);
        trap::on_trap(signal, info.cast(), context);
    }
}
