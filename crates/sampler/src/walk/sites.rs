//! The frames that recent addresses in compiled code stand for. Decoding them is most of a walk's work.

use crate::Errno;
use crate::pages::Pages;
use crate::record::Packed;

const INDEX_BITS: u32 = 11;
const KEPT_FRAMES: u64 = 4096;
/// Addresses with more frames than this are decoded each time.
const MAX_FRAMES: usize = 255;

/// An address, with its top bit set if no call returns there.
#[derive(Clone, Copy)]
pub(crate) struct SiteKey(pub u64);

/// Code is freed and its place taken, but no two compilations have the same id.
#[derive(Clone, Copy)]
pub(crate) struct Compilation {
    pub blob: u64,
    pub id: u32,
    pub frame_size: u32,
}

pub(crate) struct Sites {
    /// An address; its blob; the id and frame size; the position of its first frame and their number.
    index: Pages<[u64; 4]>,
    /// A ring, in which new frames take the place of the oldest.
    frames: Pages<Packed>,
    /// Positions count frames and never wrap.
    next: u64,
}

impl SiteKey {
    fn slot(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize
    }
}

impl Sites {
    pub fn new() -> Result<Self, Errno> {
        Ok(Self { index: Pages::new(1 << INDEX_BITS)?, frames: Pages::new(KEPT_FRAMES as usize)?, next: 0 })
    }

    pub fn clear(&mut self) {
        self.next += KEPT_FRAMES;
    }

    /// The caller must check that the compilation is still there.
    #[inline]
    pub fn get(&self, key: SiteKey) -> Option<(Compilation, &[Packed])> {
        let &[pc, blob, id_and_size, place] = self.index.get(key.slot())?;
        let (position, len) = (place >> 8, place as u8);
        (pc == key.0 && self.next - position <= KEPT_FRAMES).then_some(())?;
        let frames = self.frames.get((position % KEPT_FRAMES) as usize..)?.get(..len.into())?;
        Some((Compilation { blob, id: id_and_size as u32, frame_size: (id_and_size >> 32) as u32 }, frames))
    }

    pub fn insert(&mut self, key: SiteKey, code: Compilation, frames: &[Packed]) -> Option<()> {
        let len = Some(frames.len()).filter(|&len| len <= MAX_FRAMES)? as u64;
        if self.next % KEPT_FRAMES + len > KEPT_FRAMES {
            self.next += KEPT_FRAMES - self.next % KEPT_FRAMES;
        }
        let room = self.frames.get_mut((self.next % KEPT_FRAMES) as usize..)?;
        room.iter_mut().zip(frames).for_each(|(kept, frame)| *kept = *frame);
        *self.index.get_mut(key.slot())? =
            [key.0, code.blob, u64::from(code.id) | u64::from(code.frame_size) << 32, self.next << 8 | len];
        self.next += len;
        Some(())
    }
}
