//! A constant pool, and the entries that we add to its end.

use std::collections::HashMap;

use crate::bytes::{Reader, Write};
use crate::{Error, Result};

const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const CLASS: u8 = 7;
const METHOD: u8 = 10;
const NAME_AND_TYPE: u8 = 12;

pub(crate) struct Pool<'a> {
    /// The bytes of each entry, including its tag, by index. An unused index has no bytes.
    entries: Vec<&'a [u8]>,
    added: Vec<u8>,
    indices_of_added: HashMap<Vec<u8>, u16>,
}

impl<'a> Pool<'a> {
    pub fn empty() -> Self {
        Self { entries: vec![&[]], added: Vec::new(), indices_of_added: HashMap::new() }
    }

    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let (count, mut pool) = (usize::from(reader.u16()?), Self::empty());
        while pool.entries.len() < count {
            let mut ahead = *reader;
            let len = match ahead.u8()? {
                UTF8 => 2 + usize::from(ahead.u16()?),
                7 | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                3 | 4 | 9..=12 | 17 | 18 => 4,
                5 | 6 => 8,
                _ => return Err(Error::Malformed),
            };
            let entry = reader.take(1 + len)?;
            pool.entries.push(entry);
            // A `long` or a `double` takes two indices.
            pool.entries.extend(matches!(entry[0], 5 | 6).then_some(&[][..]));
        }
        Ok(pool)
    }

    fn entry(&self, index: u16) -> Result<Reader<'a>> {
        self.entries
            .get(usize::from(index))
            .and_then(|entry| entry.get(1..))
            .map(Reader)
            .ok_or(Error::Malformed)
    }

    /// The bytes of a string entry, in modified UTF-8.
    pub fn text(&self, index: u16) -> Result<&'a [u8]> {
        let mut entry = self.entry(index)?;
        let len = entry.u16()?;
        entry.take(len.into())
    }

    pub fn class_name(&self, index: u16) -> Result<&'a [u8]> {
        self.text(self.entry(index)?.u16()?)
    }

    pub fn method_name(&self, index: u16) -> Result<&'a [u8]> {
        let mut method = self.entry(index)?;
        method.u16()?;
        self.text(self.entry(method.u16()?)?.u16()?)
    }

    fn add(&mut self, tag: u8, fields: &[u16], text: &[u8]) -> Result<u16> {
        let mut entry = vec![tag];
        entry.u16s(fields);
        entry.extend(text);
        if let Some(&index) = self.indices_of_added.get(&entry) {
            return Ok(index);
        }
        let index = u16::try_from(self.count() + 1).map_err(|_| Error::TooLarge)? - 1;
        self.added.extend(&entry);
        self.indices_of_added.insert(entry, index);
        Ok(index)
    }

    fn count(&self) -> usize {
        self.entries.len() + self.indices_of_added.len()
    }

    pub fn add_text(&mut self, text: impl AsRef<[u8]>) -> Result<u16> {
        self.add(UTF8, &[text.as_ref().len() as u16], text.as_ref())
    }

    pub fn add_integer(&mut self, value: i32) -> Result<u16> {
        self.add(INTEGER, &[], &value.to_be_bytes())
    }

    pub fn add_class(&mut self, name: impl AsRef<[u8]>) -> Result<u16> {
        let name = self.add_text(name)?;
        self.add(CLASS, &[name], &[])
    }

    pub fn add_method(&mut self, class: &str, (name, descriptor): (&str, &str)) -> Result<u16> {
        let texts = [self.add_text(name)?, self.add_text(descriptor)?];
        let fields = [self.add_class(class)?, self.add(NAME_AND_TYPE, &texts, &[])?];
        self.add(METHOD, &fields, &[])
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.u16s(&[self.count() as u16]);
        out.extend(self.entries.iter().copied().flatten().chain(&self.added));
    }
}
