//! What a handler writes into a ring, and how the collector reads it back.

use core::time::Duration;

use crate::clock::nanos;
use crate::memory::Memory;
use crate::threads::{ThreadKey, Tid};

/// A frame as it lies in a ring: its kind and details, then an address or an id.
pub type Packed = [u64; 2];

/// Why part of a stack is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    /// The thread has Java frames here that could not be walked.
    UnknownJava,
    /// Native frames are missing here: their code has no unwind table.
    UnknownNative,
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
    /// A Java frame from our own walker. The method is the key of an earlier [`Definition`] in the same ring.
    Java {
        method: u64,
        bci: u16,
        code: Code,
    },
    /// The class of a call's receiver, as the key of a [`Definition`].
    Class(u64),
    /// The interrupted address itself.
    Address(u64),
    /// The frames that follow are those that `AsyncGetCallTrace` gives for the same sample.
    SecondOpinion,
    Gap(Gap),
}

/// The code that a Java frame runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Interpreter,
    Compiled {
        tier: u8,
        inlined: bool,
    },
    /// The method does not run: this thread compiles it.
    None,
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
            Self::Gap(Gap::UnknownNative) => [7, 0],
            Self::Java { method, bci, code } => {
                let kind = match code {
                    Code::Interpreter => 8,
                    Code::Compiled { tier, inlined } => 9 | u64::from(tier) << 8 | u64::from(inlined) << 16,
                    Code::None => 10,
                };
                [kind | u64::from(bci) << 32, method]
            }
            Self::Class(key) => [11, key],
            Self::Address(address) => [12, address],
            Self::SecondOpinion => [13, 0],
        }
    }

    pub fn unpack([details, value]: Packed) -> Self {
        let java = |code| Self::Java { method: value, bci: (details >> 32) as u16, code };
        match details as u8 {
            0 => Self::Kernel(value),
            1 => Self::Native(value),
            2 => Self::Generated(value),
            3 => Self::JavaById { method: value, bci: (details >> 32) as i32 },
            5 => Self::Gap(Gap::Truncated),
            6 => Self::Gap(Gap::SignalBlocked),
            7 => Self::Gap(Gap::UnknownNative),
            8 => java(Code::Interpreter),
            9 => java(Code::Compiled { tier: (details >> 8) as u8, inlined: details >> 16 & 1 != 0 }),
            10 => java(Code::None),
            11 => Self::Class(value),
            12 => Self::Address(value),
            13 => Self::SecondOpinion,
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
const DEFINITION: u8 = 1;

impl SampleHeader {
    /// A sample's record is this, `mounted` words that describe a virtual thread, and the frames.
    pub(crate) fn pack(&self, mounted: usize) -> [u64; 4] {
        [
            u64::from(SAMPLE) | u64::from(mounted as u16) << 16 | u64::from(self.count) << 32,
            nanos(self.time),
            u64::from(self.thread.tid.0) | u64::from(self.thread.serial) << 32,
            nanos(self.weight),
        ]
    }
}

/// Bytes inside a record: their number, then the bytes, padded to whole words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes<'a> {
    len: usize,
    words: &'a [u64],
}

impl<'a> Bytes<'a> {
    fn take(words: &mut &'a [u64]) -> Option<Self> {
        let len = *words.split_off_first()? as usize;
        Some(Self { len, words: words.split_off(..len.div_ceil(8))? })
    }

    pub fn iter(self) -> impl Iterator<Item = u8> + 'a {
        self.words.iter().flat_map(|word| word.to_le_bytes()).take(self.len)
    }
}

/// A method as the JVM describes it, copied while it was on a stack. A class has only the first name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition<'a> {
    pub key: u64,
    pub modifiers: u16,
    /// The class, the name and the descriptor, in modified UTF-8.
    pub names: [Bytes<'a>; 3],
    lines: &'a [u64],
}

impl Definition<'_> {
    /// The bytecode index at which each line starts, and the line.
    pub fn lines(&self) -> impl Iterator<Item = (u16, u16)> {
        self.lines.iter().map(|&pair| (pair as u16, (pair >> 16) as u16))
    }
}

/// The virtual thread that a sample was taken of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mounted<'a> {
    pub id: u64,
    /// Else it is in Latin-1.
    pub name_is_utf16: bool,
    pub name: Bytes<'a>,
}

/// A record, or a part of one, that is being put together. Each step fails if there is no room.
pub struct Draft<'a> {
    words: &'a mut [u64],
    len: usize,
}

impl<'a> Draft<'a> {
    pub fn new(words: &'a mut [u64]) -> Self {
        Self { words, len: 0 }
    }

    fn word(&mut self, word: u64) -> Option<()> {
        *self.words.get_mut(self.len)? = word;
        self.len += 1;
        Some(())
    }

    /// Three names follow, and then the lines.
    pub(crate) fn begin_definition(&mut self, key: u64, modifiers: u16) -> Option<()> {
        self.word(u64::from(DEFINITION) | u64::from(modifiers) << 16)?;
        self.word(key)
    }

    /// The name follows.
    pub(crate) fn begin_mounted(&mut self, id: u64, name_is_utf16: bool) -> Option<()> {
        self.word(id)?;
        self.word(name_is_utf16.into())
    }

    pub(crate) fn copy(&mut self, memory: &impl Memory, start: u64, len: u64) -> Option<()> {
        self.word(len)?;
        (0..len.div_ceil(8))
            .try_for_each(|word| self.word(memory.bytes(start + word * 8, (len - word * 8).min(8))?))
    }

    pub(crate) fn line(&mut self, bci: u16, line: u16) -> Option<()> {
        self.word(u64::from(bci) | u64::from(line) << 16)
    }

    pub fn finish(self) -> &'a [u64] {
        self.words.get(..self.len).unwrap_or_default()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// A sample and its frames, leaf first.
    Sample(SampleHeader, Option<Mounted<'a>>, &'a [Packed]),
    Definition(Definition<'a>),
}

impl<'a> Record<'a> {
    pub fn parse(words: &'a [u64]) -> Option<Self> {
        match *words {
            [kind, time, thread, weight, ref rest @ ..] if kind as u8 == SAMPLE => {
                let header = SampleHeader {
                    time: Duration::from_nanos(time),
                    thread: ThreadKey { tid: Tid(thread as u32), serial: (thread >> 32) as u32 },
                    weight: Duration::from_nanos(weight),
                    count: (kind >> 32) as u32,
                };
                let (mounted, frames) = rest.split_at_checked(usize::from((kind >> 16) as u16))?;
                let mounted = mounted.split_first_chunk().and_then(|(&[id, coder], mut name)| {
                    Some(Mounted { id, name_is_utf16: coder != 0, name: Bytes::take(&mut name)? })
                });
                Some(Self::Sample(header, mounted, frames.as_chunks().0))
            }
            [kind, key, ref rest @ ..] if kind as u8 == DEFINITION => {
                let mut rest = rest;
                let names = [Bytes::take(&mut rest)?, Bytes::take(&mut rest)?, Bytes::take(&mut rest)?];
                Some(Self::Definition(Definition { key, modifiers: (kind >> 16) as u16, names, lines: rest }))
            }
            _ => None,
        }
    }
}
