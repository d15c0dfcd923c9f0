//! The signature of HotSpot's `AsyncGetCallTrace`.

use core::ffi::c_void;

use crate::record::PackedFrame;

/// `ASGCT_CallTrace`. An `ASGCT_CallFrame`, a 32-bit bytecode index and a method id, has the size of a [`PackedFrame`].
#[repr(C)]
pub struct CallTrace {
    pub(crate) env: u64,
    pub(crate) frame_count: i32,
    pub(crate) frames: *mut PackedFrame,
}

pub type AsyncGetCallTrace = unsafe extern "C" fn(*mut CallTrace, i32, *mut c_void);
