//! A cache of the inlined frames at recent addresses in compiled code. Decoding those is most of a walk's work.

use crate::Errno;
use crate::pages::Pages;
use crate::record::PackedFrame;

const INDEX_BITS: u32 = 11;
const CACHED_FRAMES: u64 = 4096;
/// Addresses with more frames than this are decoded each time.
const MAX_FRAMES: usize = 255;

/// An address in compiled code. The top bit is set if it is an interrupted instruction and not a return address.
#[derive(Clone, Copy)]
pub(crate) struct SiteKey(pub u64);

/// Identifies a compiled method. A blob's address may be reused, but its compile id is unique.
#[derive(Clone, Copy)]
pub(crate) struct Compilation {
    pub blob: u64,
    pub id: u32,
    pub frame_size: u32,
}

pub(crate) struct SiteCache {
    /// Each entry holds an address, its blob, the compile id with the frame size, and the position and count of its
    /// frames.
    index: Pages<[u64; 4]>,
    /// A ring buffer of frames, in which new frames overwrite the oldest.
    frames: Pages<PackedFrame>,
    /// Positions count frames and never wrap.
    next: u64,
}

impl SiteKey {
    /// An address inside the instruction, which for a return address is the call before it.
    #[inline]
    pub fn instruction(self) -> u64 {
        if self.0 >> 63 == 1 { self.0 & !(1 << 63) } else { self.0 - 1 }
    }

    fn slot(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize
    }
}

impl SiteCache {
    pub fn new() -> Result<Self, Errno> {
        Ok(Self { index: Pages::new(1 << INDEX_BITS)?, frames: Pages::new(CACHED_FRAMES as usize)?, next: 0 })
    }

    pub fn clear(&mut self) {
        self.next += CACHED_FRAMES;
    }

    /// Looks up an address. The caller must check that the blob still has the same compile id.
    #[inline]
    pub fn get(&self, key: SiteKey) -> Option<(Compilation, &[PackedFrame])> {
        let &[pc, blob, id_and_size, place] = self.index.get(key.slot())?;
        let (position, len) = (place >> 8, place as u8);
        (pc == key.0 && self.next - position <= CACHED_FRAMES).then_some(())?;
        let frames = self.frames.get((position % CACHED_FRAMES) as usize..)?.get(..len.into())?;
        Some((Compilation { blob, id: id_and_size as u32, frame_size: (id_and_size >> 32) as u32 }, frames))
    }

    pub fn insert(&mut self, key: SiteKey, code: Compilation, frames: &[PackedFrame]) -> Option<()> {
        let len = Some(frames.len()).filter(|&len| len <= MAX_FRAMES)? as u64;
        if self.next % CACHED_FRAMES + len > CACHED_FRAMES {
            self.next += CACHED_FRAMES - self.next % CACHED_FRAMES;
        }
        let room = self.frames.get_mut((self.next % CACHED_FRAMES) as usize..)?;
        room.iter_mut().zip(frames).for_each(|(kept, frame)| *kept = *frame);
        *self.index.get_mut(key.slot())? =
            [key.0, code.blob, u64::from(code.id) | u64::from(code.frame_size) << 32, self.next << 8 | len];
        self.next += len;
        Some(())
    }
}
