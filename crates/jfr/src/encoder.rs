//! Encodes values in JFR's format with compressed integers.

const NULL_STRING: u8 = 0;
const EMPTY_STRING: u8 = 1;
const UTF8_STRING: u8 = 3;
const LATIN1_STRING: u8 = 5;

#[derive(Default)]
pub struct Encoder(pub(crate) Vec<u8>);

impl Encoder {
    /// Writes a `long` or the key of a constant as a varint: seven bits in each byte, low bits first, and eight bits in
    /// the ninth.
    pub fn long(&mut self, mut value: u64) -> &mut Self {
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.long((value as u32).into())
    }

    pub fn boolean(&mut self, value: bool) -> &mut Self {
        self.byte(value.into())
    }

    pub fn byte(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    pub fn float(&mut self, value: f32) -> &mut Self {
        self.0.extend(value.to_be_bytes());
        self
    }

    /// Writes any bytes as a string, with one character for each.
    pub fn latin1(&mut self, bytes: &[u8]) -> &mut Self {
        self.byte(LATIN1_STRING).long(bytes.len() as u64).0.extend(bytes);
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        if text.is_empty() { self.long(EMPTY_STRING.into()) } else { self.utf8(text) }
    }

    /// Writes a string in UTF-8, the one encoding that all readers know. The JDK reads an empty UTF-8 string as null
    /// unless it has read another in the same chunk.
    pub fn utf8(&mut self, text: &str) -> &mut Self {
        self.0.push(UTF8_STRING);
        self.long(text.len() as u64).0.extend(text.as_bytes());
        self
    }

    pub fn optional_string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.string(text),
            None => self.long(NULL_STRING.into()),
        }
    }

    /// Appends what `body` writes, after its size. The size counts its own bytes too.
    pub(crate) fn sized(&mut self, body: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.0.push(0);
        body(self);
        let body_len = self.0.len() - start - 1;
        if body_len < 0x7f {
            self.0[start] = body_len as u8 + 1;
        } else {
            let width = (2..9).find(|width| body_len + width < 1 << (7 * width)).unwrap_or(9);
            let mut size = Self::default();
            size.long((body_len + width) as u64);
            self.0.splice(start..=start, size.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn decode(bytes: &[u8]) -> (u64, usize) {
        let len = bytes.iter().take(8).position(|byte| byte & 0x80 == 0).map_or(9, |last| last + 1);
        let digit = |at: usize| u64::from(if at == 8 { bytes[at] } else { bytes[at] & 0x7f }) << (7 * at);
        ((0..len).map(digit).sum(), len)
    }

    #[test]
    fn sizes_count_themselves_on_both_sides_of_each_width() {
        for body in (120..135).chain(16_375..16_390).chain(2_097_145..2_097_155) {
            let mut encoder = Encoder::default();
            encoder.sized(|encoder| encoder.0.resize(encoder.0.len() + body, 0xff));
            assert_eq!(decode(&encoder.0), (encoder.0.len() as u64, encoder.0.len() - body));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn longs_of_every_width_read_back(bits: u64, shift in 0..64) {
            let mut encoder = Encoder::default();
            encoder.long(bits >> shift);
            prop_assert_eq!(decode(&encoder.0), (bits >> shift, encoder.0.len()));
        }
    }
}
