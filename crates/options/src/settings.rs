//! The parsed options.

use std::time::Duration;

use crate::events::RequestedEvents;
use crate::values::{SIGPROF, SIGVTALRM};
use crate::{
    ConditionalDumps, DumpCondition, Event, Events, FileName, Format, JdkSettings, Receiver, Retention,
    ViewOptions, When, Window,
};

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
    AsyncGetCallTrace,
    /// Our own walker, with no native frames.
    JavaOnly,
}

impl StackMode {
    /// The values of `cstack`.
    pub const ALL: [(&str, Self); 6] = [
        ("vm", Self::Vm),
        ("vmx", Self::Interleaved),
        ("fp", Self::FramePointer),
        ("no", Self::JavaOnly),
        ("dwarf", Self::Vm),
        ("lbr", Self::Vm),
    ];

    /// The name under which a recording states the mode.
    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|&&(_, mode)| mode == self).map_or("agct", |(name, _)| name)
    }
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
    /// The same as [`StackMode::AsyncGetCallTrace`].
    AsyncGetCallTrace,
    /// Finds a thread's `JNIEnv` without calling the JVM, which jvmprof always does.
    JniEnv,
}

impl Feature {
    pub const ALL: [(&str, Self); 8] = [
        ("vtable", Self::Receivers),
        ("comptask", Self::Compilations),
        ("pcaddr", Self::Addresses),
        ("stats", Self::Statistics),
        ("crosscheck", Self::CrossCheck),
        ("mixed", Self::Interleaved),
        ("agct", Self::AsyncGetCallTrace),
        ("jnienv", Self::JniEnv),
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
    /// Whether the machine code and the bytecode that execution samples are in are recorded.
    pub code: bool,
    pub user_only: bool,
    /// Whether the launcher opens the perf_event counters, with its own privileges.
    pub fdtransfer: bool,
    /// The id of the tracepoint that `event=` names, if the launcher has looked it up for the JVM.
    pub tracepoint_id: Option<u64>,
    /// Whether stacks get a root frame for their thread's scheduling policy.
    pub records_policy: bool,
    /// Whether execution samples get a root frame for their processor.
    pub records_cpu: bool,
    /// The only processor whose execution samples are kept.
    pub target_cpu: Option<u32>,
    pub window: Window,
    /// The most samples to keep in a second, by the name of the event.
    pub rate_limits: Vec<(&'static str, u32)>,
    /// Spans of at least this length are all recorded, and shorter ones are sampled.
    pub span_threshold: Duration,
    /// How often the machine's processes are sampled.
    pub process_interval: Option<Duration>,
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
    pub dumps: ConditionalDumps,
    pub jdk_recorder: Option<JdkSettings>,
    pub push: Option<Receiver>,
    pub log: Option<FileName>,
    pub log_level: Option<LogLevel>,
    pub quiet: bool,
    /// Whether the caller takes binary formats in place of a file.
    pub(crate) returns_bytes: bool,
    /// What the user should know about options that were adjusted or have no effect.
    pub warnings: Vec<String>,
}

impl Options {
    /// Whether the run creates files as it goes, so that no launcher can open them for it.
    pub fn makes_own_files(&self) -> bool {
        self.rotation.is_some() || self.retention.is_set()
    }

    /// The log level of a command that the user has typed.
    pub fn effective_log_level(&self) -> LogLevel {
        self.log_level_or(LogLevel::Info)
    }

    /// The log level of an agent string or an API call. Scripts take any line on the application's standard error for a
    /// failure, so by default only warnings and errors go there.
    pub fn embedded_log_level(&self) -> LogLevel {
        let wants_info = self.log.is_some() || self.features.contains(&Feature::Statistics);
        self.log_level_or(if wants_info { LogLevel::Info } else { LogLevel::Warn })
    }

    fn log_level_or(&self, default: LogLevel) -> LogLevel {
        self.log_level.unwrap_or(default).max(if self.quiet { LogLevel::Warn } else { LogLevel::Debug })
    }

    /// Whether some of the events that were asked for by name exist only in a JVM.
    pub fn needs_jvm(&self) -> bool {
        let events = &self.events;
        let has_java_event = events.allocation.is_some() || events.lock.is_some();
        has_java_event && !events.is_all
            || matches!(events.execution, Some(Event::Calls(_)))
            || !events.traces.is_empty()
            || self.jit
            || self.code
            || self.dumps.conditions.iter().any(DumpCondition::needs_jvm)
            || self.jdk_recorder.is_some()
            || self.window.is_time_to_safepoint()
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
            code: false,
            user_only: false,
            fdtransfer: false,
            tracepoint_id: None,
            records_policy: false,
            records_cpu: false,
            target_cpu: None,
            window: Window::default(),
            rate_limits: Vec::new(),
            span_threshold: Duration::from_millis(1),
            process_interval: None,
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
            dumps: ConditionalDumps::default(),
            jdk_recorder: None,
            push: None,
            log: None,
            log_level: None,
            quiet: false,
            returns_bytes: false,
            warnings: Vec::new(),
        }
    }
}
