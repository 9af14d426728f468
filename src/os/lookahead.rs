//! Output that was read from a program's own buffer, and must not be shown again when the program writes it.

const TAIL_BYTES: usize = 8192;
/// A runtime writes a longer buffer in pieces.
const SMALLEST_PIECE: usize = 512;

#[derive(Default)]
pub struct Lookahead {
    shown: Vec<u8>,
    /// The end of what was written.
    tail: Vec<u8>,
}

/// The runtime adds the carriage returns as it writes.
fn with_plain_newlines(bytes: &[u8]) -> Vec<u8> {
    let is_added = |at: usize| bytes[at] == b'\r' && bytes.get(at + 1) == Some(&b'\n');
    (0..bytes.len()).filter(|at| !is_added(*at)).map(|at| bytes[at]).collect()
}

impl Lookahead {
    /// What is new in bytes that came through the pipe. Other processes may write to it too.
    pub fn written(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut plain = with_plain_newlines(bytes);
        self.tail.extend(&plain);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if self.shown.starts_with(&plain) {
            self.shown.drain(..plain.len());
            plain.clear();
        } else if let Some(at) = memchr::memmem::find(&plain, &self.shown) {
            plain.drain(at..at + self.shown.len());
            self.shown.clear();
        }
        plain
    }

    /// What is new in the program's buffer. The pipe must have been empty before and after it was read.
    pub fn buffered(&mut self, bytes: &[u8]) -> Vec<u8> {
        let plain = with_plain_newlines(bytes);
        // It is emptied only after it has been written.
        let may_be_written = self.tail.ends_with(&plain)
            || plain.get(..SMALLEST_PIECE).is_some_and(|start| memchr::memmem::find(&self.tail, start).is_some());
        if !plain.is_empty() && may_be_written {
            return Vec::new();
        }
        let new = plain.strip_prefix(&self.shown[..]).unwrap_or(&plain).to_vec();
        self.shown = plain;
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_shown_once() {
        let mut output = Lookahead::default();
        assert_eq!(output.buffered(b"one\n"), b"one\n");
        assert_eq!(output.buffered(b"one\ntwo\n"), b"two\n");
        assert_eq!(output.written(b"child\r\n"), b"child\n");
        assert_eq!(output.written(b"one\r\n"), b"");
        assert_eq!(output.written(b"two\r\nthree\r\n"), b"three\n");
        assert_eq!(output.buffered(b"one\ntwo\nthree\n"), b"");
        assert_eq!(output.buffered(b"four"), b"four");
    }
}
