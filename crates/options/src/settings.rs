//! The parsed options.

use std::time::Duration;

use crate::events::RequestedEvents;
use crate::values::{SIGPROF, SIGVTALRM};
use crate::{Events, FileName, Format, JdkSettings, Receiver, Retention, ViewOptions, When};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    Resume,
    Stop,
    Dump,
    Status,
    Metrics,
    List,
    Version,
}

/// How stacks are walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackMode {
    /// Our own walker, with the native frames that are on top.
    Vm,
    /// Our own walker, with all native frames.
    Interleaved,
    /// `AsyncGetCallTrace`, and native frames by frame pointer.
    FramePointer,
    /// `AsyncGetCallTrace`, and native frames by unwind tables.
    Dwarf,
    /// Our own walker, with no native frames.
    JavaOnly,
}

impl StackMode {
    pub const ALL: [(&str, Self); 5] = [
        ("vm", Self::Vm),
        ("vmx", Self::Interleaved),
        ("fp", Self::FramePointer),
        ("dwarf", Self::Dwarf),
        ("no", Self::JavaOnly),
    ];
}

/// An addition to stack walking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Receivers,
    Compilations,
    Addresses,
    Statistics,
    CrossCheck,
    /// The same as [`StackMode::Interleaved`].
    Interleaved,
}

impl Feature {
    pub const ALL: [(&str, Self); 6] = [
        ("vtable", Self::Receivers),
        ("comptask", Self::Compilations),
        ("pcaddr", Self::Addresses),
        ("stats", Self::Statistics),
        ("crosscheck", Self::CrossCheck),
        ("mixed", Self::Interleaved),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
    None,
}

impl LogLevel {
    pub const ALL: [(&str, Self); 6] = [
        ("debug", Self::Debug),
        ("trace", Self::Debug),
        ("info", Self::Info),
        ("warn", Self::Warn),
        ("error", Self::Error),
        ("none", Self::None),
    ];
}

/// The name that `choice` has in its list of choices.
pub fn name_of<T: PartialEq>(choices: &[(&'static str, T)], choice: T) -> &'static str {
    choices.iter().find(|(_, candidate)| *candidate == choice).map_or("", |(name, _)| name)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub action: Option<Action>,
    pub events: Events,
    /// This is used only during parsing, and is then resolved into `events`.
    pub(crate) requested: RequestedEvents,
    /// Whether each wall-clock sample is to be an event of its own.
    pub unbatched: bool,
    /// Whether the work of the JIT compilers is recorded.
    pub jit: bool,
    pub user_only: bool,
    pub signal: i32,
    pub wall_signal: i32,
    pub depth: usize,
    /// How many frames are kept of a stack that is deeper than `depth`.
    pub kept_depth: usize,
    /// How stacks are walked. `None` leaves the choice to the agent.
    pub stack_mode: Option<StackMode>,
    pub features: Vec<Feature>,
    pub files: Vec<FileName>,
    pub formats: Vec<Format>,
    pub view: ViewOptions,
    pub memory_limit: usize,
    pub chunk_size: u64,
    pub chunk_time: Duration,
    pub timeout: Option<When>,
    /// When each period of `loop` ends.
    pub rotation: Option<When>,
    pub retention: Retention,
    pub jdk_recorder: Option<JdkSettings>,
    pub push: Option<Receiver>,
    pub log: Option<FileName>,
    pub log_level: LogLevel,
    pub quiet: bool,
}

impl Options {
    /// Whether the run creates files as it goes, so that no launcher can open them for it.
    pub fn makes_own_files(&self) -> bool {
        self.rotation.is_some() || self.retention.is_set()
    }

    pub fn effective_log_level(&self) -> LogLevel {
        self.log_level.max(if self.quiet { LogLevel::Warn } else { LogLevel::Debug })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            action: None,
            events: Events::default(),
            requested: RequestedEvents::default(),
            unbatched: false,
            jit: false,
            user_only: false,
            signal: SIGPROF,
            wall_signal: SIGVTALRM,
            depth: 2048,
            kept_depth: 2048,
            stack_mode: None,
            features: Vec::new(),
            files: Vec::new(),
            formats: Vec::new(),
            view: ViewOptions::default(),
            memory_limit: 64 << 20,
            chunk_size: 100 << 20,
            chunk_time: Duration::from_secs(3600),
            timeout: None,
            rotation: None,
            retention: Retention::default(),
            jdk_recorder: None,
            push: None,
            log: None,
            log_level: LogLevel::Info,
            quiet: false,
        }
    }
}
