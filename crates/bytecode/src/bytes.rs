//! Reads and writes the big-endian numbers and lists of a class file.

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or(Error::Malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Error::Malformed)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// Bytes that follow their 32-bit length.
    pub fn sized(&mut self) -> Result<&'a [u8]> {
        let len = self.i32()? as u32;
        self.take(len as usize)
    }

    /// Items that follow their 16-bit count.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.u16()?).map(|_| item(self)).collect()
    }

    /// The index of each attribute's name, and its content.
    pub fn attributes(&mut self) -> Result<Vec<(u16, &'a [u8])>> {
        self.list(|reader| Ok((reader.u16()?, reader.sized()?)))
    }
}

pub(crate) fn to_u16(value: usize) -> Result<u16> {
    value.try_into().map_err(|_| Error::TooLarge)
}

pub(crate) trait Write {
    fn u16s(&mut self, values: &[u16]);
    fn sized(&mut self, bytes: &[u8]);
    fn attributes(&mut self, attributes: &[(u16, impl AsRef<[u8]>)]) -> Result<()>;
}

impl Write for Vec<u8> {
    fn u16s(&mut self, values: &[u16]) {
        self.extend(values.iter().flat_map(|value| value.to_be_bytes()));
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.extend((bytes.len() as u32).to_be_bytes());
        self.extend(bytes);
    }

    fn attributes(&mut self, attributes: &[(u16, impl AsRef<[u8]>)]) -> Result<()> {
        self.u16s(&[to_u16(attributes.len())?]);
        for (name, content) in attributes {
            self.u16s(&[*name]);
            self.sized(content.as_ref());
        }
        Ok(())
    }
}
