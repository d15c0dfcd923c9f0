//! What the user has asked stack walks to include.

use crate::unwind::LinkMap;

/// Which native frames are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeFrames {
    None,
    /// The frames on top of the Java frames, unwound by frame pointers.
    ByFramePointer,
    OnTop,
    /// The frames on top of, between and below the Java frames.
    Everywhere,
}

/// Frames that are added on request.
#[derive(Clone, Copy, Debug, Default)]
pub struct WalkFeatures {
    /// The class of the receiver, on top of a dispatch stub.
    pub receivers: bool,
    /// The method that a compiler thread compiles.
    pub compilations: bool,
    pub addresses: bool,
    /// The frames from `AsyncGetCallTrace`, appended to those from the VMStructs walker for comparison.
    pub cross_check: bool,
    /// The site of the top Java frame. It goes beside the frames, so that it does not multiply the stacks.
    pub sites: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WalkSettings {
    /// A stack with more frames than this is truncated.
    pub depth: usize,
    /// How many frames of a truncated stack are kept, counted from the leaf.
    pub truncated_depth: usize,
    pub native: NativeFrames,
    /// Whether the VMStructs walker is used for Java frames, if it supports the JVM.
    pub uses_vm_structs: bool,
    pub features: WalkFeatures,
    pub loader: LinkMap,
}
