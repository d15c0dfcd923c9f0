//! The kinds of sample and their payloads. Signal handlers use them too, so this file needs only `core`.

use core::time::Duration;

/// What a sample measures. Samples are added up, and their losses are counted, for each kind separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleKind {
    /// CPU time, or the perf event or method call that is sampled in its place.
    Execution,
    Wall,
    Allocation,
    Live,
    Lock,
    Trace,
    NativeMemory,
    /// The sampled blocks of native memory that have not been freed.
    NativeLeak,
    NativeLock,
    /// The stack of a thread that holds a lock, weighted by the time that other threads wait for it meanwhile.
    LockHolder,
}

impl SampleKind {
    /// Every kind, at the index that its discriminant gives.
    pub const ALL: [Self; 10] = [
        Self::Execution,
        Self::Wall,
        Self::Allocation,
        Self::Live,
        Self::Lock,
        Self::Trace,
        Self::NativeMemory,
        Self::NativeLeak,
        Self::NativeLock,
        Self::LockHolder,
    ];
    pub const COUNT: usize = Self::ALL.len();

    /// The one table of what differs between kinds. A new kind whose payload is [`Payload::Plain`] needs only a
    /// variant, a place in [`Self::ALL`] and a row here to be recorded, read back and shown.
    const fn row(self) -> Row {
        let (name, title, unit, jfr_event) = match self {
            Self::Execution => ("cpu", "CPU", Unit::Nanoseconds, "jdk.ExecutionSample"),
            Self::Wall => ("wall", "Wall clock", Unit::Nanoseconds, "profiler.WallClockSample"),
            Self::Allocation => ("alloc", "Allocation", Unit::Bytes, "jdk.ObjectAllocationInNewTLAB"),
            Self::Live => ("live", "Live objects", Unit::Bytes, "profiler.LiveObject"),
            Self::Lock => ("lock", "Locks", Unit::Nanoseconds, "jdk.JavaMonitorEnter"),
            Self::Trace => ("trace", "Traced calls", Unit::Nanoseconds, "jdk.MethodTrace"),
            Self::NativeMemory => ("nativemem", "Native memory", Unit::Bytes, "profiler.Malloc"),
            Self::NativeLeak => ("nativeleak", "Native leaks", Unit::Bytes, "jvmprof.NativeLeak"),
            Self::NativeLock => ("nativelock", "Native locks", Unit::Nanoseconds, "profiler.NativeLock"),
            Self::LockHolder => ("lockholder", "Lock holders", Unit::Nanoseconds, "jvmprof.LockHolder"),
        };
        Row { name, title, unit, jfr_event }
    }

    /// The name that `event=` uses for this kind.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The kind with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The heading that views give this kind.
    pub const fn title(self) -> &'static str {
        self.row().title
    }

    /// The unit of a sample's weight. A perf event or method call that replaces CPU time has its own unit.
    pub const fn unit(self) -> Unit {
        self.row().unit
    }

    /// The JFR event type that holds samples of this kind. Parked threads, which count as locks, have another.
    pub const fn jfr_event(self) -> &'static str {
        self.row().jfr_event
    }

    /// Whether the interval of this kind is a threshold, above which every occurrence is recorded.
    pub const fn has_threshold(self) -> bool {
        matches!(self, Self::Lock | Self::Trace | Self::NativeLock)
    }

    /// Whether samples of this kind come in snapshots, each of which replaces the one before.
    pub const fn is_snapshot(self) -> bool {
        matches!(self, Self::Live | Self::NativeLeak)
    }
}

struct Row {
    name: &'static str,
    title: &'static str,
    unit: Unit,
    jfr_event: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "std", derive(serde::Serialize), serde(rename_all = "lowercase"))]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Events,
    Calls,
    /// Whatever the lines of collapsed stacks count.
    Counts,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Bytes => "bytes",
            Self::Events => "events",
            Self::Calls => "calls",
            Self::Counts => "count",
        }
    }
}

/// A thread's wait for a lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait<Class, Owner> {
    pub class: Class,
    pub duration: Duration,
    /// The thread that held the lock when the wait began.
    pub owner: Owner,
    /// The address of the lock's object when the wait began.
    pub address: u64,
}

/// A block of native memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NativeBlock {
    pub address: u64,
    pub size: u64,
}

/// When a parked thread would have woken up by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParkLimit {
    None,
    After(Duration),
    /// The deadline, as the time since 1970.
    At(Duration),
}

/// What a sample holds beyond its stack and its weight.
///
/// The ring buffers and the event stream refer to classes and to the owners of locks in different ways, hence the
/// two parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload<Class, Owner> {
    /// A sample of a kind that needs no more than a stack and a weight.
    Plain(SampleKind),
    /// The samples are spread over `span`, from their time on. With `is_of_subset`, the thread was drawn at random
    /// and stands for other threads too.
    Wall {
        is_running: bool,
        is_of_subset: bool,
        span: Duration,
    },
    Allocation {
        class: Class,
        size: u64,
    },
    Live {
        class: Class,
        size: u64,
        allocated: Duration,
    },
    Monitor(Wait<Class, Owner>),
    Park(Wait<Class, Owner>, ParkLimit),
    /// A wait that is still under way, in a snapshot of the blocked threads. Its sample has a count of 0, and so adds
    /// to no total. Its owner is the current one, and the name of its class is empty if that is not known.
    Blocked(Wait<Class, Owner>),
    /// A call of this method, which took as long as the sample's weight.
    Call(Class),
    /// While the agent tracks the block, it knows it by `reference`. Otherwise that is 0.
    NativeAllocation {
        block: NativeBlock,
        reference: u64,
    },
    /// With `is_in_tail`, the block is too young to count as a leak. Only recordings keep such samples.
    NativeLeak {
        block: NativeBlock,
        allocated: Duration,
        is_in_tail: bool,
    },
    /// A wait for the pthread mutex or read-write lock at this address.
    NativeLock {
        address: u64,
        duration: Duration,
    },
}

impl<Class, Owner> Payload<Class, Owner> {
    pub const EXECUTION: Self = Self::Plain(SampleKind::Execution);

    pub fn kind(&self) -> SampleKind {
        match *self {
            Self::Plain(kind) => kind,
            Self::Wall { .. } => SampleKind::Wall,
            Self::Allocation { .. } => SampleKind::Allocation,
            Self::Live { .. } => SampleKind::Live,
            Self::Monitor(_) | Self::Park(..) | Self::Blocked(_) => SampleKind::Lock,
            Self::Call(_) => SampleKind::Trace,
            Self::NativeAllocation { .. } => SampleKind::NativeMemory,
            Self::NativeLeak { .. } => SampleKind::NativeLeak,
            Self::NativeLock { .. } => SampleKind::NativeLock,
        }
    }

    /// The class that views show on top of the stack.
    pub fn class(self) -> Option<Class> {
        match self {
            Self::Allocation { class, .. } | Self::Live { class, .. } => Some(class),
            Self::Monitor(wait) | Self::Park(wait, _) | Self::Blocked(wait) => Some(wait.class),
            _ => None,
        }
    }
}
