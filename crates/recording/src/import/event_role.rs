//! What each type of JFR event means to the importer.

use jvmprof_model::SampleKind;

use super::producer::Producer;
use super::{code, markers};

/// How the importer treats the events of one type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventRole {
    None,
    /// An event that may have a stack, but is not read as a sample. It is only counted.
    Other,
    /// A sample whose event has no more than a thread, a stack and perhaps a state.
    Plain(SampleKind),
    /// An allocation, with the name of the field that holds its weight in bytes.
    Allocation(&'static str),
    Live,
    Monitor,
    Park,
    Call,
    NativeAllocation,
    NativeLock,
    Marker,
    Histogram,
    Process,
    /// The owner of the lock in the park that follows.
    LockOwner,
    /// The site of the execution sample that follows.
    CodeSite,
    Code,
    BlockedSnapshot,
    Blocked,
    /// A sample of a metric that this event type has to itself, with the index of that metric.
    Separate(usize),
    Datadog(SampleKind),
    /// A count of the `jdk.CPUTimeSample` events that the JDK has lost.
    LostCpuTime,
    Timing,
    Weight,
    Labels,
    Accounting,
}

impl EventRole {
    /// The role of a type of the JDK, async-profiler or jvmprof, by its name without the package.
    pub fn of_type(name: &str, producer: &Producer) -> Self {
        match name {
            "CPUTimeSamplesLost" => Self::LostCpuTime,
            "ObjectAllocationOutsideTLAB" => Self::Allocation("allocationSize"),
            "ObjectAllocationSample" if !producer.has_tlab_events => Self::Allocation("weight"),
            "ThreadPark" => Self::Park,
            "MethodTiming" => Self::Timing,
            "SampleWeight" => Self::Weight,
            "Labels" => Self::Labels,
            "Accounting" => Self::Accounting,
            "OperationHistogram" => Self::Histogram,
            "LockOwner" => Self::LockOwner,
            "BlockedThreadsSnapshot" => Self::BlockedSnapshot,
            "BlockedThread" => Self::Blocked,
            "ProcessSample" => Self::Process,
            "CodeSite" => Self::CodeSite,
            name if code::TYPES.contains(&name) => Self::Code,
            name if markers::TYPES.contains(&name) => Self::Marker,
            name => {
                let is_its_event = |kind: &SampleKind| kind.jfr_event().rsplit('.').next() == Some(name);
                SampleKind::ALL.into_iter().find(is_its_event).map_or(Self::None, Self::of_event)
            }
        }
    }

    /// The meaning of the event type that [`SampleKind::jfr_event`] names.
    fn of_event(kind: SampleKind) -> Self {
        match kind {
            SampleKind::Allocation => Self::Allocation("tlabSize"),
            SampleKind::Live => Self::Live,
            SampleKind::Lock => Self::Monitor,
            SampleKind::Trace => Self::Call,
            SampleKind::NativeMemory => Self::NativeAllocation,
            SampleKind::NativeLock => Self::NativeLock,
            // The `LeakAssembler` reads these.
            SampleKind::NativeLeak => Self::None,
            _ => Self::Plain(kind),
        }
    }

    pub fn kind(self) -> Option<SampleKind> {
        match self {
            Self::Plain(kind) | Self::Datadog(kind) => Some(kind),
            Self::Allocation(_) => Some(SampleKind::Allocation),
            Self::Live => Some(SampleKind::Live),
            Self::Monitor | Self::Park => Some(SampleKind::Lock),
            Self::Call => Some(SampleKind::Trace),
            Self::NativeAllocation => Some(SampleKind::NativeMemory),
            Self::NativeLock => Some(SampleKind::NativeLock),
            _ => None,
        }
    }
}
