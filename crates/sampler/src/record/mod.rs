//! The records that handlers write into a ring, and their parser for the collector.

mod bytes;
mod frame;
mod marker;
mod site;

use core::time::Duration;

use crate::clock::nanos;
use crate::memory::Memory;
use crate::payload::{self, Payload};
use crate::ring::Ring;
use crate::threads::{ThreadKey, Tid};
pub use bytes::PackedBytes;
pub use frame::{CodeKind, Gap, HookedFunction, PackedFrame, RawFrame};
use marker::MARKER;
pub use marker::{MarkerHeader, MarkerKind};
pub use site::RawSite;

/// The fixed-size part of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleHeader {
    pub time: Duration,
    pub thread: ThreadKey,
    /// What each of the `count` samples stands for: nanoseconds, bytes or events.
    pub weight: u64,
    /// The number of samples, which is over one if several periods ended before the stack was walked.
    pub count: u32,
    pub payload: Payload,
}

// The first byte of a record is one of these, or `MARKER`.
const SAMPLE: u8 = 0;
const DEFINITION: u8 = 1;
const SAMPLE_WITH_SITE: u8 = 3;

/// The parts of a sample's record that follow its header.
#[derive(Clone, Copy, Default)]
pub struct SampleBody<'a> {
    /// The name of the class that the sample is about, if any, in the encoding of [`RecordBuilder::bytes`].
    pub class: &'a [u64],
    /// The id and name of the mounted virtual thread, if any.
    pub mounted: &'a [u64],
    /// The thread's labels, as [`crate::labels::of`] returns them.
    pub labels: &'a [u64],
    pub kernel: &'a [PackedFrame],
    pub user: &'a [PackedFrame],
    /// The frames below the thread's first frame, by which stacks are grouped.
    pub root: &'a [PackedFrame],
    pub site: Option<RawSite>,
}

impl SampleHeader {
    /// Writes the sample, and returns whether the ring had room.
    pub(crate) fn write(
        &self,
        ring: &Ring,
        SampleBody { class, mounted, labels, kernel, user, root, site }: SampleBody,
    ) -> bool {
        let (tag, details) = payload::pack(self.payload);
        let [site_details, site_address] = site.map_or([0; 2], RawSite::pack);
        let header = [
            u64::from(if site.is_some() { SAMPLE_WITH_SITE } else { SAMPLE })
                | u64::from(tag) << 8
                | u64::from(mounted.len() as u8) << 16
                | u64::from(labels.len() as u8) << 24
                | u64::from(self.count) << 32,
            nanos(self.time),
            u64::from(self.thread.tid.0) | u64::from(self.thread.serial) << 32,
            self.weight,
            site_details,
            site_address,
        ];
        let header = if site.is_some() { &header[..] } else { &header[..4] };
        let [details, class]: [&[u64]; 2] = match (self.payload, class) {
            (Payload::EXECUTION, _) => [&[], &[]],
            (_, []) => [&details, &[0]],
            _ => [&details, class],
        };
        let [kernel, user, root] = [kernel.as_flattened(), user.as_flattened(), root.as_flattened()];
        ring.push(&[header, details, class, mounted, labels, kernel, user, root])
    }
}

/// A method's names and line table, copied while the method was on a stack. The definition of a class has only the
/// first name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodDefinition<'a> {
    pub key: u64,
    pub modifiers: u16,
    /// The class, the name and the descriptor, in modified UTF-8.
    pub names: [PackedBytes<'a>; 3],
    lines: &'a [u64],
}

impl MethodDefinition<'_> {
    /// The line table, as pairs of a starting bytecode index and a line number.
    pub fn lines(&self) -> impl Iterator<Item = (u16, u16)> {
        self.lines.iter().map(|&pair| (pair as u16, (pair >> 16) as u16))
    }
}

/// The virtual thread that was mounted when a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MountedThread<'a> {
    pub id: u64,
    /// Whether the name is in UTF-16. Otherwise it is in Latin-1.
    pub name_is_utf16: bool,
    pub name: PackedBytes<'a>,
}

/// Builds a record, or a part of one, in a fixed buffer. Each method fails if the buffer is full.
pub struct RecordBuilder<'a> {
    words: &'a mut [u64],
    len: usize,
}

impl<'a> RecordBuilder<'a> {
    pub fn new(words: &'a mut [u64]) -> Self {
        Self { words, len: 0 }
    }

    fn word(&mut self, word: u64) -> Option<()> {
        *self.words.get_mut(self.len)? = word;
        self.len += 1;
        Some(())
    }

    /// Starts a definition. The caller must add three names and then the line table.
    pub(crate) fn begin_definition(&mut self, key: u64, modifiers: u16) -> Option<()> {
        self.word(u64::from(DEFINITION) | u64::from(modifiers) << 16)?;
        self.word(key)
    }

    /// Starts the description of a virtual thread. The caller must add its name.
    pub fn begin_mounted(&mut self, id: u64, name_is_utf16: bool) -> Option<()> {
        self.word(id)?;
        self.word(name_is_utf16.into())
    }

    pub fn copy(&mut self, memory: &impl Memory, start: u64, len: u64) -> Option<()> {
        self.word(len)?;
        (0..len.div_ceil(8))
            .try_for_each(|word| self.word(memory.bytes(start + word * 8, (len - word * 8).min(8))?))
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Option<()> {
        self.word(bytes.len() as u64)?;
        bytes
            .chunks(8)
            .try_for_each(|part| self.word(part.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))))
    }

    pub(crate) fn line(&mut self, bci: u16, line: u16) -> Option<()> {
        self.word(u64::from(bci) | u64::from(line) << 16)
    }

    pub fn finish(self) -> &'a [u64] {
        self.words.get(..self.len).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawSample<'a> {
    pub header: SampleHeader,
    /// The name of the class that the sample is about, in the JVM's internal form and in modified UTF-8.
    pub class: PackedBytes<'a>,
    pub mounted: Option<MountedThread<'a>>,
    /// Alternating keys and values, in UTF-8, each terminated by a NUL.
    pub labels: PackedBytes<'a>,
    /// The frames, leaf first.
    pub frames: &'a [PackedFrame],
    pub site: Option<RawSite>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Sample(RawSample<'a>),
    Definition(MethodDefinition<'a>),
    Marker(MarkerHeader, PackedBytes<'a>),
}

impl<'a> Record<'a> {
    pub fn parse(words: &'a [u64]) -> Option<Self> {
        match *words {
            [kind, time, thread, weight, ref rest @ ..]
                if matches!(kind as u8, SAMPLE | SAMPLE_WITH_SITE) =>
            {
                let (mut rest, mut payload, mut class) = (rest, Payload::EXECUTION, PackedBytes::default());
                let site = rest.split_off(..if kind as u8 == SAMPLE_WITH_SITE { 2 } else { 0 })?;
                let site = site.first_chunk().copied().map(RawSite::unpack);
                if let tag @ 1.. = (kind >> 8) as u8 {
                    payload = payload::unpack(tag, *rest.split_off(..4)?.first_chunk()?);
                    class = PackedBytes::take(&mut rest)?;
                }
                let header = SampleHeader {
                    time: Duration::from_nanos(time),
                    thread: ThreadKey { tid: Tid(thread as u32), serial: (thread >> 32) as u32 },
                    weight,
                    payload,
                    count: (kind >> 32) as u32,
                };
                let mounted = rest.split_off(..usize::from((kind >> 16) as u8))?;
                let mut labels = rest.split_off(..usize::from((kind >> 24) as u8))?;
                let labels = PackedBytes::take(&mut labels).unwrap_or_default();
                let mounted = mounted.split_first_chunk().and_then(|(&[id, coder], mut name)| {
                    Some(MountedThread { id, name_is_utf16: coder != 0, name: PackedBytes::take(&mut name)? })
                });
                Some(Self::Sample(RawSample {
                    header,
                    class,
                    mounted,
                    labels,
                    frames: rest.as_chunks().0,
                    site,
                }))
            }
            [kind, key, ref rest @ ..] if kind as u8 == DEFINITION => {
                let mut rest = rest;
                let names = [
                    PackedBytes::take(&mut rest)?,
                    PackedBytes::take(&mut rest)?,
                    PackedBytes::take(&mut rest)?,
                ];
                Some(Self::Definition(MethodDefinition {
                    key,
                    modifiers: (kind >> 16) as u16,
                    names,
                    lines: rest,
                }))
            }
            [kind, ..] if kind as u8 == MARKER => {
                MarkerHeader::parse(words).map(|(header, text)| Self::Marker(header, text))
            }
            _ => None,
        }
    }
}
