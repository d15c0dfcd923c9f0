//! How HotSpot writes names, times and lines in both kinds of compile log.

use std::io::{self, BufRead, Read};
use std::time::Duration;

/// A method's name has at most three parts of 64 KiB, with six bytes for each character.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// HotSpot writes each UTF-16 unit of a name that is not ASCII as `\uXXXX`.
pub fn unquoted(text: &str) -> String {
    let mut parts = text.split("\\u");
    let mut units: Vec<_> = parts.next().unwrap_or_default().encode_utf16().collect();
    for part in parts {
        let unit = part
            .split_at_checked(4)
            .and_then(|(digits, rest)| Some((u16::from_str_radix(digits, 16).ok()?, rest)));
        units.extend(unit.map_or("\\u".encode_utf16().collect(), |(unit, _)| vec![unit]));
        units.extend(unit.map_or(part, |(_, rest)| rest).encode_utf16());
    }
    String::from_utf16_lossy(&units)
}

/// Parses a number of seconds. Its decimal mark is that of the JVM's locale, which may be any character.
pub fn seconds(text: &str) -> Option<Duration> {
    let (whole, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let mut fraction = rest.chars();
    fraction.next().is_none_or(|mark| !mark.is_ascii_alphabetic() && mark != '-').then_some(())?;
    let seconds: f64 = format!("{whole}.{}", fraction.as_str()).parse().ok()?;
    Some(Duration::from_millis((seconds * 1000.0).round() as u64))
}

/// Calls `each` with every line. A gzip file that is cut off ends without an error.
pub fn for_each_line(mut input: impl BufRead, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let mut line = Vec::new();
    loop {
        line.clear();
        match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            Ok(0) => return Ok(()),
            Ok(_) => each(&line),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
