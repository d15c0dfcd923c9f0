//! Why a sample was taken, and what goes with that.

use core::time::Duration;

use crate::clock::nanos;
use crate::threads::Tid;

/// What losses are counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Execution,
    Wall,
    Allocation,
    Lock,
    Trace,
}

impl Source {
    pub const ALL: [Self; 5] = [Self::Execution, Self::Wall, Self::Allocation, Self::Lock, Self::Trace];
}

/// The thread that held a lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    #[default]
    Unknown,
    Thread(Tid),
    /// By `Thread.getId()`.
    JavaThread(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    pub duration: Duration,
    pub owner: Owner,
    /// Where the lock's object was at the time.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A counter or timer has run out.
    Execution,
    /// The samples lie in `span`, from their time on. One of a subset stands for other threads too.
    Wall {
        is_running: bool,
        is_of_subset: bool,
        span: Duration,
    },
    /// `reference` is a weak one to the object, or 0.
    Allocation {
        size: u64,
        reference: u64,
    },
    Monitor(Wait),
    /// With a timeout in nanoseconds if positive, and a deadline in milliseconds since 1970 if negative.
    Park(Wait, i64),
    /// A call of the top frame's method, which took as long as the sample's weight.
    Call,
}

impl Occasion {
    pub fn source(self) -> Source {
        match self {
            Self::Execution => Source::Execution,
            Self::Wall { .. } => Source::Wall,
            Self::Allocation { .. } => Source::Allocation,
            Self::Monitor(_) | Self::Park(..) => Source::Lock,
            Self::Call => Source::Trace,
        }
    }

    pub(crate) fn pack(self) -> (u8, [u64; 4]) {
        let wait = |Wait { duration, owner, address }, limit: i64| {
            let owner = match owner {
                Owner::Unknown => 0,
                Owner::Thread(tid) => u64::from(tid.0) << 1,
                Owner::JavaThread(id) => id << 1 | 1,
            };
            [nanos(duration), owner, address, limit as u64]
        };
        match self {
            Self::Execution => (0, [0; 4]),
            Self::Wall { is_running, is_of_subset, span } => {
                (1, [is_running.into(), is_of_subset.into(), nanos(span), 0])
            }
            Self::Allocation { size, reference } => (2, [size, reference, 0, 0]),
            Self::Monitor(waited) => (3, wait(waited, 0)),
            Self::Park(waited, limit) => (4, wait(waited, limit)),
            Self::Call => (5, [0; 4]),
        }
    }

    pub(crate) fn unpack(tag: u8, [a, b, c, d]: [u64; 4]) -> Self {
        let owner = match b {
            0 => Owner::Unknown,
            _ if b & 1 == 0 => Owner::Thread(Tid((b >> 1) as u32)),
            _ => Owner::JavaThread(b >> 1),
        };
        let wait = Wait { duration: Duration::from_nanos(a), owner, address: c };
        match tag {
            1 => Self::Wall { is_running: a != 0, is_of_subset: b != 0, span: Duration::from_nanos(c) },
            2 => Self::Allocation { size: a, reference: b },
            3 => Self::Monitor(wait),
            4 => Self::Park(wait, d as i64),
            5 => Self::Call,
            _ => Self::Execution,
        }
    }
}
