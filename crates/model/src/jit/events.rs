//! Compilations, deoptimisations, and the state of the compiler queues and the code cache.

use std::time::Duration;

use serde::Serialize;

use super::inlining::Call;
use super::names::Text;

pub const HIGHEST_TIER: u8 = 4;
/// The failure of a compilation whose end is not known.
pub const UNFINISHED: &str = "unfinished at the end";

/// A later one tells more, and takes the place of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Jdk,
    Agent,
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

/// Times are on the clock of samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compilation {
    pub id: u32,
    pub method: Text,
    /// From 1 to 4.
    pub tier: u8,
    pub is_osr: bool,
    pub start: Duration,
    pub duration: Option<Duration>,
    /// In the queue.
    pub wait: Option<Duration>,
    pub thread: Option<Text>,
    /// The bytes of its instructions. `None` if it left no code.
    pub code_size: Option<u64>,
    pub failure: Option<Text>,
    /// Each after the one that it is inlined into.
    pub calls: Vec<Call>,
    pub eliminated_allocations: u32,
    pub eliminated_locks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SetbackKind {
    /// No new call enters the code.
    Invalidation,
    /// A running frame goes back to the interpreter.
    Deoptimisation,
    /// The JVM will not compile the method. There is no compilation, and so no id.
    Exclusion,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setback {
    pub kind: SetbackKind,
    pub time: Duration,
    pub id: Option<u32>,
    /// `None` where the compilation with that id is to tell.
    pub method: Option<Text>,
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JitEvent {
    Compilation(Compilation),
    Setback(Setback),
    /// The length of a queue from then on.
    Queue(Duration, Compiler, u32),
    CodeCache {
        time: Duration,
        free: u64,
        capacity: Option<u64>,
    },
    /// How many compilations have left code so far, by the JVM's own count.
    Count(Duration, u64),
    /// What the source lacks.
    Caveat(Text),
}

impl JitEvent {
    pub fn time(&self) -> Option<Duration> {
        match *self {
            Self::Compilation(Compilation { start: time, .. })
            | Self::Setback(Setback { time, .. })
            | Self::Queue(time, ..)
            | Self::CodeCache { time, .. }
            | Self::Count(time, _) => Some(time),
            Self::Caveat(_) => None,
        }
    }
}
