//! From the interrupted registers to a list of raw frames.

pub mod call_trace;
mod frame_pointer;
mod frames;

use crate::arch::Registers;
use crate::fault::FAULTS;
use crate::jvm::Jvm;
use crate::memory::Guarded;
use crate::pages::Pages;
use crate::record::{Gap, Packed, RawFrame};
use crate::{Errno, signal};
use frames::Frames;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A stack of more frames than this is cut.
    pub depth: usize,
    /// How many frames of a cut stack are kept, from the leaf.
    pub kept_depth: usize,
    /// Whether native and kernel frames are wanted.
    pub native: bool,
}

/// The memory that one walk works in.
pub(crate) struct Workspace {
    frames: Pages<Packed>,
}

impl Workspace {
    pub fn new(settings: &Settings) -> Result<Self, Errno> {
        // One frame past the limit shows that the stack goes on.
        Ok(Self { frames: Pages::new(settings.depth + 1)? })
    }
}

/// The user-mode frames of the interrupted thread, leaf first.
pub(crate) fn walk<'a>(
    settings: &Settings,
    workspace: &'a mut Workspace,
    context: &libc::ucontext_t,
) -> &'a [Packed] {
    let mut frames = Frames::new(&mut workspace.frames);
    let registers = Registers::of(context);
    if FAULTS.iter().any(|&fault| signal::was_blocked(context, fault)) {
        // A bad read would end the process now.
        frames.push(RawFrame::Native(registers.pc));
        frames.push(RawFrame::Gap(Gap::SignalBlocked));
        return frames.finish(settings);
    }
    // SAFETY: the fault handlers are installed before any session starts, and not blocked.
    let memory = unsafe { Guarded::new() };
    let jvm = Jvm::published();
    let code_cache = jvm.map_or(0..0, |jvm| jvm.code_cache.clone());
    if settings.native {
        frame_pointer::walk(&memory, registers, &code_cache, &mut frames);
    }
    if let Some((jvm, thread)) = jvm.and_then(|jvm| Some((jvm, jvm.current_thread(&memory)?))) {
        call_trace::walk(&memory, jvm, thread, context, &mut frames);
    }
    frames.finish(settings)
}
