//! Compilations, deoptimisations, and the state of the compiler queues and the code cache.

use std::time::Duration;

use serde::Serialize;

use super::inlining::Call;
use super::names::Text;

pub const HIGHEST_TIER: u8 = 4;
/// The failure reason of a compilation that had not ended when the data did.
pub const UNFINISHED: &str = "unfinished at the end";

/// Where JIT events come from. A later variant has more detail, and its events replace those of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Jdk,
    /// The lines of `-XX:+PrintCompilation` or `-Xlog:jit+compilation`, which lack descriptors, durations and sizes.
    Printed,
    Agent,
    /// The XML of `-XX:+LogCompilation`.
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    C1,
    C2,
}

impl Compiler {
    pub const ALL: [Self; 2] = [Self::C1, Self::C2];

    pub fn of_tier(tier: u8) -> Self {
        if tier == HIGHEST_TIER { Self::C2 } else { Self::C1 }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|compiler| compiler.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        ["C1", "C2"][self as usize]
    }
}

/// One compilation of a method. Its times are on the sample clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compilation {
    pub id: u32,
    pub method: Text,
    /// The tier, from 1 to 4.
    pub tier: u8,
    pub is_osr: bool,
    pub start: Duration,
    pub duration: Option<Duration>,
    /// How long the task waited in the compiler's queue.
    pub wait: Option<Duration>,
    pub thread: Option<Text>,
    /// The size of the instructions in bytes, or `None` if the compilation produced no code. It is 0 if the source
    /// has no sizes.
    pub code_size: Option<u64>,
    pub failure: Option<Text>,
    /// The inlining decisions in depth-first order, so that each call follows the call that it is inlined into.
    pub calls: Vec<Call>,
    pub eliminated_allocations: u32,
    pub eliminated_locks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeoptKind {
    /// The compiled code was made not entrant, so no new call enters it.
    Invalidation,
    /// A running frame goes back to the interpreter.
    Deoptimisation,
    /// The JVM will not compile the method. There is no compilation, and so no id.
    Exclusion,
}

/// An invalidation or a deoptimisation of compiled code, or a method's exclusion from compilation.
#[derive(Clone, Debug, PartialEq)]
pub struct Deopt {
    pub kind: DeoptKind,
    pub time: Duration,
    pub id: Option<u32>,
    /// The method, or `None` if it must be looked up by the compilation's id.
    pub method: Option<Text>,
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JitEvent {
    Compilation(Compilation),
    Deopt(Deopt),
    /// The length of a compiler's queue from this time on.
    Queue(Duration, Compiler, u32),
    CodeCache {
        time: Duration,
        free: u64,
        capacity: Option<u64>,
    },
    /// How many compilations have produced code so far, by the JVM's own count.
    Count(Duration, u64),
    /// A description of what the source is known to lack.
    Caveat(Text),
}

impl JitEvent {
    pub fn time(&self) -> Option<Duration> {
        match *self {
            Self::Compilation(Compilation { start: time, .. })
            | Self::Deopt(Deopt { time, .. })
            | Self::Queue(time, ..)
            | Self::CodeCache { time, .. }
            | Self::Count(time, _) => Some(time),
            Self::Caveat(_) => None,
        }
    }
}
