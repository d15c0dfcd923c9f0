//! Writes small dumps. Objects are laid out as HotSpot does by default, with 12-byte headers and 4-byte references.

use std::collections::HashMap;

pub const REFERENCE: u8 = 2;
pub const BYTE: u8 = 8;

pub struct Writer {
    id_size: usize,
    bytes: Vec<u8>,
    heap: Vec<Vec<u8>>,
    texts: HashMap<String, u64>,
    next_address: u64,
}

fn number(value: u64, size: usize) -> Vec<u8> {
    value.to_be_bytes()[8 - size..].to_vec()
}

impl Writer {
    pub fn new(id_size: usize) -> Self {
        let bytes = [&b"JAVA PROFILE 1.0.2\0"[..], &number(id_size as u64, 4), &number(1_700_000_000_000, 8)]
            .concat();
        Self { id_size, bytes, heap: Vec::new(), texts: HashMap::new(), next_address: 0x1000_0000 }
    }

    fn ids(&self, ids: &[u64]) -> Vec<u8> {
        ids.iter().flat_map(|&id| number(id, self.id_size)).collect()
    }

    fn record(&mut self, tag: u8, body: &[u8]) {
        self.bytes.extend([&[tag, 0, 0, 0, 0][..], &number(body.len() as u64, 4), body].concat());
    }

    fn text(&mut self, text: &str) -> u64 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.texts.len() as u64 + 1;
            self.record(0x01, &[&self.ids(&[id]), text.as_bytes()].concat());
            *self.texts.entry(text.into()).or_insert(id)
        })
    }

    /// The address for an object whose fields or elements take this many bytes.
    pub fn allocate(&mut self, bytes: u64) -> u64 {
        let size = (self.id_size as u64 + 4 + bytes).next_multiple_of(8);
        self.next_address += size;
        self.next_address - size
    }

    /// Defines a class of the boot loader whose static fields are references.
    pub fn class(
        &mut self,
        name: &str,
        superclass: u64,
        fields: &[(&str, u8)],
        statics: &[(&str, u64)],
    ) -> u64 {
        let (id, name) = (self.allocate(4 * statics.len() as u64), self.text(name));
        self.record(0x02, &[number(id, 4), self.ids(&[id]), number(0, 4), self.ids(&[name])].concat());
        let mut record =
            [vec![0x20], self.ids(&[id]), number(0, 4), self.ids(&[superclass, 0, 0, 0, 0, 0]), vec![0; 6]]
                .concat();
        record.extend(number(statics.len() as u64, 2));
        for &(name, value) in statics {
            let name = self.text(name);
            record.extend([self.ids(&[name]), vec![REFERENCE], self.ids(&[value])].concat());
        }
        record.extend(number(fields.len() as u64, 2));
        for &(name, value_type) in fields {
            let name = self.text(name);
            record.extend([self.ids(&[name]), vec![value_type]].concat());
        }
        self.heap.push(record);
        id
    }

    /// The instance's fields are `references` and then `bytes`.
    pub fn instance(&mut self, id: u64, class: u64, references: &[u64], bytes: &[u8]) {
        let data = [&self.ids(references), bytes].concat();
        self.heap.push(
            [
                vec![0x21],
                self.ids(&[id]),
                number(0, 4),
                self.ids(&[class]),
                number(data.len() as u64, 4),
                data,
            ]
            .concat(),
        );
    }

    pub fn array(&mut self, id: u64, class: u64, elements: &[u64]) {
        let length = number(elements.len() as u64, 8);
        self.heap
            .push([vec![0x22], self.ids(&[id]), length, self.ids(&[class]), self.ids(elements)].concat());
    }

    pub fn byte_array(&mut self, bytes: &[u8]) -> u64 {
        let id = self.allocate(4 + bytes.len() as u64);
        self.heap.push(
            [vec![0x23], self.ids(&[id]), number(bytes.len() as u64, 8), vec![BYTE], bytes.into()].concat(),
        );
        id
    }

    /// Adds a thread whose one frame has these local variables.
    pub fn thread(&mut self, object: u64, locals: &[u64]) {
        let (serial, method) = (number(1, 4), self.text("run"));
        self.record(0x04, &[self.ids(&[1, method, 0, 0]), number(7, 8)].concat());
        self.record(0x05, &[serial.repeat(3), self.ids(&[1])].concat());
        self.heap.push([vec![0x08], self.ids(&[object]), serial.repeat(2)].concat());
        for &local in locals {
            self.heap.push([vec![0x03], self.ids(&[local]), serial.clone(), number(0, 4)].concat());
        }
    }

    /// Puts `per_segment` heap records in each segment.
    pub fn finish(mut self, per_segment: usize) -> Vec<u8> {
        for records in std::mem::take(&mut self.heap).chunks(per_segment) {
            self.record(0x1c, &records.concat());
        }
        self.record(0x2c, &[]);
        self.bytes
    }
}
