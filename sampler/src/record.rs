//! What a handler writes into a ring, and how the collector reads it back.

use core::time::Duration;

use crate::clock::nanos;
use crate::threads::{ThreadKey, Tid};

/// A frame as it lies in a ring: its kind and details, then an address or an id.
pub type Packed = [u64; 2];

/// Why part of a stack is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    /// The thread has Java frames here that could not be walked.
    UnknownJava,
    /// The stack goes on past the limit on depth.
    Truncated,
    /// The time was used while the thread had our signal blocked, so its stack is not known.
    SignalBlocked,
}

/// A frame before it has a name. Code addresses lie inside the instruction: a return address is less one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawFrame {
    Kernel(u64),
    Native(u64),
    /// An address in code that the JVM generated. It makes a frame only if that code is a stub.
    Generated(u64),
    /// A Java frame from `AsyncGetCallTrace`. The bytecode index is negative in a native method.
    JavaById {
        method: u64,
        bci: i32,
    },
    Gap(Gap),
}

impl RawFrame {
    pub fn pack(self) -> Packed {
        match self {
            Self::Kernel(address) => [0, address],
            Self::Native(address) => [1, address],
            Self::Generated(address) => [2, address],
            Self::JavaById { method, bci } => [3 | u64::from(bci as u32) << 32, method],
            Self::Gap(Gap::UnknownJava) => [4, 0],
            Self::Gap(Gap::Truncated) => [5, 0],
            Self::Gap(Gap::SignalBlocked) => [6, 0],
        }
    }

    pub fn unpack([details, value]: Packed) -> Self {
        match details as u8 {
            0 => Self::Kernel(value),
            1 => Self::Native(value),
            2 => Self::Generated(value),
            3 => Self::JavaById { method: value, bci: (details >> 32) as i32 },
            5 => Self::Gap(Gap::Truncated),
            6 => Self::Gap(Gap::SignalBlocked),
            _ => Self::Gap(Gap::UnknownJava),
        }
    }
}

/// All of a sample but its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleHeader {
    pub time: Duration,
    pub thread: ThreadKey,
    /// The CPU time that each of the `count` samples stands for.
    pub weight: Duration,
    /// Over one if several periods ended before the signal arrived.
    pub count: u32,
}

const SAMPLE: u8 = 0;

impl SampleHeader {
    pub(crate) fn pack(&self) -> [u64; 4] {
        [
            u64::from(SAMPLE) | u64::from(self.count) << 32,
            nanos(self.time),
            u64::from(self.thread.tid.0) | u64::from(self.thread.serial) << 32,
            nanos(self.weight),
        ]
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// A sample and its frames, leaf first.
    Sample(SampleHeader, &'a [Packed]),
}

impl<'a> Record<'a> {
    pub fn parse(words: &'a [u64]) -> Option<Self> {
        match *words {
            [kind, time, thread, weight, ref frames @ ..] if kind as u8 == SAMPLE => {
                let header = SampleHeader {
                    time: Duration::from_nanos(time),
                    thread: ThreadKey { tid: Tid(thread as u32), serial: (thread >> 32) as u32 },
                    weight: Duration::from_nanos(weight),
                    count: (kind >> 32) as u32,
                };
                Some(Self::Sample(header, frames.as_chunks().0))
            }
            _ => None,
        }
    }
}
