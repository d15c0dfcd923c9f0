//! A sample's payload as it travels through a ring buffer.

use core::time::Duration;

pub use jvmprof_model::{NativeBlock, ParkLimit, SampleKind};

use crate::clock::nanos;
use crate::threads::Tid;

pub type Payload = jvmprof_model::Payload<Object, LockOwner>;
pub type Wait = jvmprof_model::Wait<Object, LockOwner>;

/// The object that a sample is about. The name of its class is in the record's body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// A JNI weak reference to an allocated object whose liveness is tracked, or 0.
    pub weak_reference: u64,
}

/// The thread that held a lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum LockOwner {
    #[default]
    Unknown,
    Thread(Tid),
    /// A thread that is known by its `Thread.getId()`.
    JavaThread(u64),
}

/// Encodes a payload as a tag and four words.
pub(crate) fn pack(payload: Payload) -> (u8, [u64; 4]) {
    let wait = |Wait { duration, owner, address, .. }, limit: u64| {
        let owner = match owner {
            LockOwner::Unknown => 0,
            LockOwner::Thread(tid) => u64::from(tid.0) << 1,
            LockOwner::JavaThread(id) => id << 1 | 1,
        };
        [nanos(duration), owner, address, limit]
    };
    match payload {
        // A record with the tag 0 has no words for its payload.
        Payload::EXECUTION => (0, [0; 4]),
        Payload::Plain(kind) => (13, [kind as u64, 0, 0, 0]),
        Payload::Wall { is_running, is_of_subset, span } => {
            (1, [is_running.into(), is_of_subset.into(), nanos(span), 0])
        }
        Payload::Allocation { class, size } => (2, [size, class.weak_reference, 0, 0]),
        Payload::Live { class, size, allocated } => (3, [size, class.weak_reference, nanos(allocated), 0]),
        Payload::Call(_) => (4, [0; 4]),
        Payload::Monitor(waited) => (5, wait(waited, 0)),
        Payload::Park(waited, ParkLimit::None) => (6, wait(waited, 0)),
        Payload::Park(waited, ParkLimit::After(timeout)) => (7, wait(waited, nanos(timeout))),
        Payload::Park(waited, ParkLimit::At(deadline)) => (8, wait(waited, deadline.as_millis() as u64)),
        Payload::NativeAllocation { block, reference } => (9, [block.address, block.size, reference, 0]),
        Payload::NativeLeak { block, allocated, is_in_tail } => {
            (10, [block.address, block.size, nanos(allocated), is_in_tail.into()])
        }
        Payload::NativeLock { address, duration } => (11, [address, nanos(duration), 0, 0]),
        Payload::Blocked(waited) => (12, wait(waited, 0)),
    }
}

pub(crate) fn unpack(tag: u8, [a, b, c, d]: [u64; 4]) -> Payload {
    let owner = match b {
        0 => LockOwner::Unknown,
        _ if b & 1 == 0 => LockOwner::Thread(Tid((b >> 1) as u32)),
        _ => LockOwner::JavaThread(b >> 1),
    };
    let wait = Wait { class: Object::default(), duration: Duration::from_nanos(a), owner, address: c };
    let (class, block) = (Object { weak_reference: b }, NativeBlock { address: a, size: b });
    match tag {
        1 => Payload::Wall { is_running: a != 0, is_of_subset: b != 0, span: Duration::from_nanos(c) },
        2 => Payload::Allocation { class, size: a },
        3 => Payload::Live { class, size: a, allocated: Duration::from_nanos(c) },
        4 => Payload::Call(class),
        5 => Payload::Monitor(wait),
        6 => Payload::Park(wait, ParkLimit::None),
        7 => Payload::Park(wait, ParkLimit::After(Duration::from_nanos(d))),
        8 => Payload::Park(wait, ParkLimit::At(Duration::from_millis(d))),
        9 => Payload::NativeAllocation { block, reference: c },
        10 => Payload::NativeLeak { block, allocated: Duration::from_nanos(c), is_in_tail: d != 0 },
        11 => Payload::NativeLock { address: a, duration: Duration::from_nanos(b) },
        12 => Payload::Blocked(wait),
        _ => SampleKind::ALL.get(a as usize).copied().map_or(Payload::EXECUTION, Payload::Plain),
    }
}
