//! Java frames from HotSpot's `AsyncGetCallTrace`.

use core::ptr;

use super::frames::FrameBuffer;
use crate::guarded_call;
pub use crate::hotspot::call_trace::{AsyncGetCallTrace, CallTrace};
use crate::jvm::{JavaThread, Jvm};
use crate::memory::Memory;
use crate::record::{Gap, RawFrame};

/// The error codes of a thread in Java code: `ticks_unknown_Java`, `ticks_not_walkable_Java` and `ticks_deopt`.
const FAILED_IN_JAVA: [i32; 3] = [-5, -6, -9];

pub(crate) fn walk(
    memory: &impl Memory,
    jvm: &Jvm,
    thread: JavaThread,
    context: &libc::ucontext_t,
    frames: &mut FrameBuffer,
) {
    let mut failed = false;
    frames.fill(|free| {
        if free.is_empty() {
            return 0;
        }
        let mut trace =
            CallTrace { env: thread.0 + jvm.env_offset, frame_count: 0, frames: free.as_mut_ptr() };
        // SAFETY: this is the handler of a signal on that thread, and there is room for that many frames.
        // A Java thread has a valid `errno`, which the interrupted code may be about to read.
        let has_returned = unsafe {
            let errno = *libc::__errno_location();
            let arguments = [&raw mut trace as u64, free.len() as u64, ptr::from_ref(context) as u64];
            let has_returned = guarded_call::call(jvm.call_trace as *const () as u64, arguments);
            *libc::__errno_location() = errno;
            has_returned
        };
        if !has_returned {
            failed = true;
            return 0;
        }
        failed = FAILED_IN_JAVA.contains(&trace.frame_count)
            || trace.frame_count <= 0 && jvm.has_left_java(memory, thread);
        let count = trace.frame_count.max(0) as usize;
        for frame in free.iter_mut().take(count) {
            *frame = RawFrame::JavaById { method: frame[1], bci: frame[0] as i32 }.pack();
        }
        count
    });
    if failed {
        frames.push(RawFrame::Gap(Gap::UnknownJava));
    }
}
