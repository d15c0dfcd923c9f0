//! Objects in the Java heap, read without the collector's barriers. One that has just moved may be garbage.

use core::ops::Range;

use crate::arch::WORD;
use crate::jvm::JavaThread;
use crate::memory::Memory;
use crate::record::Draft;

/// Longer names of virtual threads are cut, in bytes.
const LONGEST_NAME: u64 = 1024;
/// The words that the description of any virtual thread fits in.
pub(crate) const LARGEST_MOUNTED: usize = 3 + LONGEST_NAME as usize / 8;

/// `address = base + (value << shift)`
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    pub base: u64,
    pub shift: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Moving {
    /// Objects move only while Java code stands still, or references to them are addresses all the same.
    Plainly,
    /// Shenandoah: the header of an object that has moved is its new address, with both low bits set.
    ByHeader,
    /// Generational ZGC: the address starts after the one bit, of bits 12 to 15, that is the reference's colour.
    Coloured,
}

#[derive(Clone)]
pub struct Heap {
    pub references: Option<Compression>,
    pub classes: Option<Compression>,
    /// Where compact headers have the class, in their first word.
    pub class_in_header: Option<u32>,
    pub moving: Moving,
}

impl Heap {
    pub(crate) fn class_of(&self, memory: &impl Memory, object: u64) -> Option<u64> {
        let Some(Compression { base, shift }) = self.classes else { return memory.pointer(object + WORD) };
        let narrow = match self.class_in_header {
            Some(position) => memory.word(object)? >> position,
            None => memory.bytes(object + WORD, 4)?,
        };
        Some(base + (narrow << shift))
    }

    /// The object, or 0, that an uncompressed reference leads to.
    fn resolve(&self, memory: &impl Memory, reference: u64) -> u64 {
        match self.moving {
            Moving::Plainly => reference,
            Moving::ByHeader => memory
                .word(reference)
                .filter(|header| header & 3 == 3)
                .map_or(reference, |header| header & !3),
            Moving::Coloured => reference >> (13 + ((reference >> 12) as u8 | 8).trailing_zeros()),
        }
    }

    /// The object, or 0, in the field at `address`.
    fn field(&self, memory: &impl Memory, address: u64) -> Option<u64> {
        let reference = match self.references {
            Some(Compression { base, shift }) => match memory.bytes(address, 4)? {
                0 => 0,
                narrow => base + (narrow << shift),
            },
            None => memory.word(address)?,
        };
        Some(self.resolve(memory, reference))
    }

    /// The object of the `OopHandle` at `address`.
    fn handle(&self, memory: &impl Memory, address: u64) -> Option<u64> {
        Some(self.resolve(memory, memory.pointer(memory.pointer(address)?)?))
    }
}

/// Where a stack chunk says that its frames end.
#[derive(Clone, Copy)]
pub enum Bottom {
    Field(u64),
    /// Early releases of JDK 21: `size - argsize`.
    BeforeArguments(u64),
}

#[derive(Clone)]
pub struct Continuations {
    /// What the oldest thawed frame returns to, if more are frozen.
    pub return_barrier: u64,
    /// The blob with that stub and the others that thaw.
    pub stubs: u64,
    /// Fields of a `JavaThread`.
    pub entry: u64,
    pub carrier: u64,
    pub current: u64,
    /// The field of a class that has the size of its instances.
    pub instance_size: u64,
    /// Fields of Java objects.
    pub thread_id: u64,
    pub thread_name: u64,
    pub string_bytes: u64,
    pub string_coder: u64,
    pub array_bytes: u64,
    pub tail: u64,
    pub chunk_parent: u64,
    pub chunk_size: u64,
    pub chunk_sp: u64,
    pub chunk_bottom: Bottom,
}

/// A `ContinuationEntry`, which lies at the stack pointer of the frame that entered a continuation. It starts
/// with its parent, its continuation, a chunk and its flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry(pub u64);

impl Entry {
    pub fn parent(self, memory: &impl Memory) -> Option<Self> {
        memory.pointer(self.0).map(Self)
    }

    pub fn is_of_virtual_thread(self, memory: &impl Memory) -> bool {
        memory.i32(self.0 + 3 * WORD).is_some_and(|flags| flags != 0)
    }
}

impl Continuations {
    pub(crate) fn innermost(&self, memory: &impl Memory, thread: JavaThread) -> Option<Entry> {
        memory.pointer(thread.0 + self.entry).map(Entry)
    }

    /// The chunk, or 0, with the youngest frozen frames.
    pub(crate) fn first_chunk(&self, memory: &impl Memory, heap: &Heap, entry: Entry) -> Option<u64> {
        // References on a stack have no colour.
        let continuation = memory.pointer(entry.0 + WORD)?;
        let is_coloured = matches!(heap.moving, Moving::Coloured);
        heap.field(
            memory,
            if is_coloured { continuation } else { heap.resolve(memory, continuation) } + self.tail,
        )
    }

    /// Where a chunk's frames are, and the next chunk or 0.
    pub(crate) fn chunk(&self, memory: &impl Memory, heap: &Heap, chunk: u64) -> Option<(Range<u64>, u64)> {
        let words = |field| memory.bytes(chunk + field, 4);
        let (sp, size) = (words(self.chunk_sp)?, words(self.chunk_size)?);
        let bottom = match self.chunk_bottom {
            Bottom::Field(field) => words(field)?,
            Bottom::BeforeArguments(field) => size - words(field)?,
        };
        let stack = chunk + (memory.bytes(heap.class_of(memory, chunk)? + self.instance_size, 4)? & !7);
        let parent = heap.field(memory, chunk + self.chunk_parent)?;
        (sp.max(bottom) <= size).then_some((stack + sp * WORD..stack + bottom * WORD, parent))
    }

    /// Describes the virtual thread that `thread` runs as, if it does.
    pub(crate) fn describe_mounted(
        &self,
        memory: &impl Memory,
        heap: &Heap,
        thread: JavaThread,
        draft: &mut Draft,
    ) -> Option<()> {
        let [current, carrier] =
            [self.current, self.carrier].map(|field| heap.handle(memory, thread.0 + field));
        let id_of = |object: u64| memory.word(object + self.thread_id);
        let id = id_of(current?).filter(|&id| Some(id) != carrier.and_then(id_of))?;
        let name = heap.field(memory, current? + self.thread_name)?;
        let array = heap.field(memory, name + self.string_bytes)?;
        // An array's length follows its header.
        let length = array + WORD + heap.classes.map_or(8, |_| heap.class_in_header.map_or(4, |_| 0));
        draft.begin_mounted(id, memory.u8(name + self.string_coder)? != 0)?;
        draft.copy(memory, array + self.array_bytes, memory.bytes(length, 4)?.min(LONGEST_NAME))
    }
}
