//! A stack trace of a JFR file.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::bail;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Interpreted,
    C1,
    Compiled,
    Inlined,
    Native,
    Cpp,
    Kernel,
}

impl FromStr for FrameKind {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        Ok(match name {
            "Interpreted" => Self::Interpreted,
            "C1 compiled" => Self::C1,
            "JIT compiled" => Self::Compiled,
            "Inlined" => Self::Inlined,
            "Native" => Self::Native,
            "C++" => Self::Cpp,
            "Kernel" => Self::Kernel,
            _ => bail!("unknown frame type `{name}`"),
        })
    }
}

#[derive(Debug)]
pub struct Frame {
    /// A dotted Java class, or the file name of a library.
    pub class: String,
    pub method: String,
    pub descriptor: String,
    /// Whether the method has the modifier `native`.
    pub is_native: bool,
    pub line: i64,
    pub bci: i64,
    pub kind: FrameKind,
}

impl Frame {
    /// Whether `name` is this frame's `method` or its `class.method`.
    pub fn is(&self, name: &str) -> bool {
        name == self.method
            || name.strip_prefix(&self.class).and_then(|rest| rest.strip_prefix('.')) == Some(&self.method)
    }

    pub fn is_java(&self) -> bool {
        !matches!(self.kind, FrameKind::Native | FrameKind::Cpp | FrameKind::Kernel)
    }
}

/// Prints the frame in full, as in `Inlining.inner@12 (Inlined)`, for failure messages about stack walks.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_java() {
            write!(out, "{}.{}@{} ({:?})", self.class, self.method, self.bci, self.kind)
        } else {
            out.write_str(&self.method)
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// The frames, leaf first.
    pub frames: Vec<Arc<Frame>>,
    pub truncated: bool,
    /// One character for each frame, from `jvmprof.StackTiers`: its tier `0` to `4`, or `-` if it is not
    /// Java.
    pub tiers: Option<String>,
}

impl Stack {
    /// The index of the first frame called `name`, counted from the leaf; see [`Frame::is`].
    pub fn depth_of(&self, name: &str) -> Option<usize> {
        self.frames.iter().position(|frame| frame.is(name))
    }

    pub fn frame(&self, name: &str) -> Option<&Frame> {
        self.depth_of(name).map(|depth| &*self.frames[depth])
    }

    pub fn has(&self, name: &str) -> bool {
        self.depth_of(name).is_some()
    }

    /// Whether these frames, given caller first, follow each other with nothing in between.
    pub fn has_calls(&self, names: &[&str]) -> bool {
        let matches = |run: &[Arc<Frame>]| run.iter().rev().zip(names).all(|(frame, name)| frame.is(name));
        self.frames.windows(names.len()).any(matches)
    }

    pub fn has_kind(&self, kind: FrameKind) -> bool {
        self.frames.iter().any(|frame| frame.kind == kind)
    }
}

/// Prints the frames nearest to the leaf, for failure messages.
impl fmt::Display for Stack {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.frames.iter().take(24).try_for_each(|frame| write!(out, " < {}.{}", frame.class, frame.method))
    }
}
