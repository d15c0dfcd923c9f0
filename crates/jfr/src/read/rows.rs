//! Reads arrays of small structures as rows of numbers. This is the fast path for stack frames, which are most of a
//! recording.

use super::cursor::Cursor;
use super::value::Array;

/// Consecutive stacks mostly end in the same frames, and the reader does not decode those again.
#[derive(Default)]
pub struct RowReader<'a> {
    /// The type and the bytes of the last array's elements, if they were all numbers.
    last: Option<(usize, &'a [u8])>,
    row: Vec<u64>,
}

fn shared_end(a: &[u8], b: &[u8]) -> usize {
    let whole = a.as_rchunks::<8>().1.iter().rev().zip(b.as_rchunks::<8>().1.iter().rev());
    8 * whole.take_while(|(a, b)| a == b).count()
}

impl<'a> RowReader<'a> {
    /// Calls `each` with the raw fields of each element: integers and keys as they are, and 0 for any other field.
    /// Trailing elements that equal those of the previous array may be skipped; the result is how many were.
    #[inline]
    pub fn read(&mut self, array: Array<'a>, mut each: impl FnMut(&[u64])) -> Option<usize> {
        let (kind, bytes) = (array.element_type(), &array.chunk.bytes);
        let (len, mut cursor) =
            (if array.field.is_pooled { 0 } else { array.len }, Cursor::new(bytes, array.at));
        let last = self.last.take().filter(|&(index, _)| index == kind.index);
        let mut shared_from = usize::MAX;
        if !kind.fields.is_empty() && kind.fields.iter().all(|field| field.is_number) {
            let mut end = cursor;
            end.skip_longs(len * kind.fields.len())?;
            let own = &bytes[cursor.at..end.at];
            shared_from = end.at - last.map_or(0, |(_, last)| shared_end(own, last));
            self.last = Some((kind.index, own));
        }
        self.row.clear();
        self.row.resize(kind.fields.len(), 0);
        for done in 0..len {
            // A byte below 128 ends a number in both arrays, so from there on they hold the same numbers.
            if cursor.at > shared_from && bytes[cursor.at - 1] < 0x80 {
                return Some(len - done);
            }
            for (number, field) in self.row.iter_mut().zip(&kind.fields) {
                if field.is_number {
                    *number = cursor.long()?
                } else {
                    array.chunk.types.skip_field(&mut cursor, field)?
                }
            }
            each(&self.row);
        }
        Some(0)
    }
}
