//! Reads files under `/proc` without allocating.

use core::ffi::CStr;

use crate::syscall::{Errno, OwnedFd, input, output, syscall};

/// Passes the file at `path` to `each` in pieces of at most `BUFFER` bytes.
fn read<const BUFFER: usize>(path: &CStr, mut each: impl FnMut(&[u8])) -> Result<(), Errno> {
    let flags = (libc::O_RDONLY | libc::O_CLOEXEC) as u64;
    // SAFETY: `path` is a C string.
    let file = OwnedFd(unsafe { syscall(libc::SYS_openat, [libc::AT_FDCWD as u64, input(path), flags]) }?);
    let mut buffer = [0u8; BUFFER];
    loop {
        // SAFETY: the buffer has room for `BUFFER` bytes.
        match unsafe { syscall(libc::SYS_read, [file.0, output(&mut buffer), BUFFER as u64]) }? {
            0 => return Ok(()),
            len => each(buffer.get(..len as usize).unwrap_or_default()),
        }
    }
}

pub(crate) fn count_lines(path: &CStr) -> Result<u64, Errno> {
    let mut lines = 0;
    read::<4096>(path, |piece| lines += piece.iter().filter(|&&byte| byte == b'\n').count() as u64)?;
    Ok(lines)
}

/// The number on the first line of the file that starts with `label`. A signal handler may call this.
pub(crate) fn number_after(path: &CStr, label: &[u8]) -> Result<Option<u64>, Errno> {
    let mut parser = FieldParser::new(label);
    read::<256>(path, |piece| piece.iter().for_each(|&byte| parser.push(byte)))?;
    Ok(parser.found)
}

/// Finds a labelled number in text that arrives byte by byte.
struct FieldParser<'a> {
    label: &'a [u8],
    /// The part of the label that is still to be matched, or `None` if the current line does not start with the label.
    expected: Option<&'a [u8]>,
    number: u64,
    found: Option<u64>,
}

impl<'a> FieldParser<'a> {
    fn new(label: &'a [u8]) -> Self {
        Self { label, expected: Some(label), number: 0, found: None }
    }

    fn push(&mut self, byte: u8) {
        match (self.expected, byte) {
            (Some([]), b'\n') => (self.found, self.expected) = (self.found.or(Some(self.number)), None),
            (_, b'\n') => self.expected = Some(self.label),
            (Some([]), b'0'..=b'9') => self.number = self.number * 10 + u64::from(byte - b'0'),
            (Some([next, rest @ ..]), _) => self.expected = (*next == byte).then_some(rest),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, label: &str) -> Option<u64> {
        let mut parser = FieldParser::new(label.as_bytes());
        text.bytes().for_each(|byte| parser.push(byte));
        parser.found
    }

    #[test]
    fn a_label_counts_only_at_the_start_of_a_line() {
        let status = "Name:\tSeccomp_filters:9\nSeccomp:\t2\nSeccomp_filters:\t13\nThreads:\t4\n";
        assert_eq!(parse(status, "Seccomp_filters:"), Some(13));
        assert_eq!(parse(status, "Seccomp:"), Some(2));
        assert_eq!(parse(status, "Missing:"), None);
        assert_eq!(parse("65530\n", ""), Some(65530));
    }

    #[test]
    fn real_files_are_read_to_their_end() {
        assert_eq!(number_after(c"/proc/self/status", b"Tgid:"), Ok(Some(std::process::id().into())));
        let lines = std::fs::read_to_string("/proc/self/limits").unwrap().lines().count();
        assert_eq!(count_lines(c"/proc/self/limits"), Ok(lines as u64));
    }
}
