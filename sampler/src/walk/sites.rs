//! The frames that recent addresses in compiled code stand for. Decoding them is most of a walk's work.

use crate::Errno;
use crate::pages::Pages;
use crate::record::Packed;

const INDEX_BITS: u32 = 11;
const KEPT_FRAMES: u64 = 4096;
/// Addresses with more frames than this are decoded each time.
const MOST_FRAMES: usize = 255;

/// Code is freed and its place taken, but no two compilations have the same id.
#[derive(Clone, Copy)]
pub(crate) struct SiteKey {
    pub pc: u64,
    pub compile_id: u32,
}

pub(crate) struct Sites {
    /// An address; its compilation's id and its number of frames; the position of the first of them.
    index: Pages<[u64; 3]>,
    /// A ring, in which new frames take the place of the oldest.
    frames: Pages<Packed>,
    /// Positions count frames and never wrap.
    next: u64,
}

impl SiteKey {
    fn slot(self) -> usize {
        (self.pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - INDEX_BITS)) as usize
    }
}

impl Sites {
    pub fn new() -> Result<Self, Errno> {
        Ok(Self { index: Pages::new(1 << INDEX_BITS)?, frames: Pages::new(KEPT_FRAMES as usize)?, next: 0 })
    }

    pub fn clear(&mut self) {
        self.next += KEPT_FRAMES;
    }

    #[inline]
    pub fn get(&self, key: SiteKey) -> Option<&[Packed]> {
        let &[pc, id_and_len, position] = self.index.get(key.slot())?;
        let is_it =
            pc == key.pc && id_and_len as u32 == key.compile_id && self.next - position <= KEPT_FRAMES;
        self.frames
            .get((position % KEPT_FRAMES) as usize..)?
            .get(..(id_and_len >> 32) as usize)
            .filter(|_| is_it)
    }

    pub fn insert(&mut self, key: SiteKey, frames: &[Packed]) -> Option<()> {
        let len = Some(frames.len()).filter(|&len| len <= MOST_FRAMES)? as u64;
        if self.next % KEPT_FRAMES + len > KEPT_FRAMES {
            self.next += KEPT_FRAMES - self.next % KEPT_FRAMES;
        }
        let room = self.frames.get_mut((self.next % KEPT_FRAMES) as usize..)?;
        room.iter_mut().zip(frames).for_each(|(kept, frame)| *kept = *frame);
        *self.index.get_mut(key.slot())? = [key.pc, u64::from(key.compile_id) | len << 32, self.next];
        self.next += len;
        Some(())
    }
}
