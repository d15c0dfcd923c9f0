//! Copies bytes out of memory that may be unmapped.

use jvmprof_sampler::memory::Memory;

pub(super) fn copy_bytes(memory: &impl Memory, start: u64, len: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize + 8);
    for offset in (0..len).step_by(8) {
        bytes.extend(memory.bytes(start.wrapping_add(offset), (len - offset).min(8))?.to_le_bytes());
    }
    bytes.truncate(len as usize);
    Some(bytes)
}
