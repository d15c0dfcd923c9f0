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
}

impl SampleKind {
    /// Every kind, at the index that its discriminant gives.
    pub const ALL: [Self; 6] =
        [Self::Execution, Self::Wall, Self::Allocation, Self::Live, Self::Lock, Self::Trace];
    pub const COUNT: usize = Self::ALL.len();

    /// The name that `event=` uses for this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Execution => "cpu",
            Self::Wall => "wall",
            Self::Allocation => "alloc",
            Self::Live => "live",
            Self::Lock => "lock",
            Self::Trace => "trace",
        }
    }

    /// The unit of a sample's weight. A perf event or method call that replaces CPU time has its own unit.
    pub fn unit(self) -> Unit {
        match self {
            Self::Execution | Self::Wall | Self::Lock | Self::Trace => Unit::Nanoseconds,
            Self::Allocation | Self::Live => Unit::Bytes,
        }
    }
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
    /// A call of this method, which took as long as the sample's weight.
    Call(Class),
}

impl<Class, Owner> Payload<Class, Owner> {
    pub const EXECUTION: Self = Self::Plain(SampleKind::Execution);

    pub fn kind(&self) -> SampleKind {
        match *self {
            Self::Plain(kind) => kind,
            Self::Wall { .. } => SampleKind::Wall,
            Self::Allocation { .. } => SampleKind::Allocation,
            Self::Live { .. } => SampleKind::Live,
            Self::Monitor(_) | Self::Park(..) => SampleKind::Lock,
            Self::Call(_) => SampleKind::Trace,
        }
    }

    /// The class that views show on top of the stack.
    pub fn class(self) -> Option<Class> {
        match self {
            Self::Allocation { class, .. } | Self::Live { class, .. } => Some(class),
            Self::Monitor(wait) | Self::Park(wait, _) => Some(wait.class),
            Self::Plain(_) | Self::Wall { .. } | Self::Call(_) => None,
        }
    }
}
