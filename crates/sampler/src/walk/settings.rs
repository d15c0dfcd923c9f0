//! What the user has asked stack walks to include.

use crate::unwind::Loader;

/// Which native frames are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeFrames {
    None,
    /// Those on top of the Java frames.
    ByFramePointer,
    OnTop,
    /// Those between and below the Java frames too.
    Everywhere,
}

/// Frames that are added on request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// The class of the receiver, on top of a dispatch stub.
    pub receivers: bool,
    /// The method that a compiler thread compiles.
    pub compilations: bool,
    pub addresses: bool,
    /// What `AsyncGetCallTrace` says, after what our own walker does.
    pub second_opinion: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A stack of more frames than this is cut.
    pub depth: usize,
    /// How many frames of a cut stack are kept, from the leaf.
    pub kept_depth: usize,
    pub native: NativeFrames,
    /// Whether our own walker is to walk Java frames, where it knows the JVM.
    pub own_walker: bool,
    pub features: Features,
    pub loader: Loader,
}
