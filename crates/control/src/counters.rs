//! The counters that HotSpot publishes for `jstat`, in its memory and in `/tmp/hsperfdata_<user>/<pid>`.

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Returns the name and the value of each counter. The header has the first entry's offset at byte 24 and the number of
/// entries at byte 28. An entry has its length, its name's offset, its element count, four bytes of type, and its
/// value's offset.
pub fn all(bytes: &[u8]) -> Option<impl Iterator<Item = (&[u8], &[u8])>> {
    let mut rest = bytes.strip_prefix(&MAGIC).and(bytes.get(number(bytes, 24)?..))?;
    Some((0..number(bytes, 28)?).map_while(move |_| {
        let entry = rest.split_off(..number(rest, 0)?)?;
        Some((until_nul(entry.get(number(entry, 4)?..)?), entry.get(number(entry, 16)?..)?))
    }))
}
