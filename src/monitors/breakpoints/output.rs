//! Finding some text in what a program writes, also across writes.

use crate::inspect::Inspector;
use crate::model::Syscall;
use std::collections::HashMap;
use std::ops::Range;

const MAX_SEARCHED: u64 = 16 << 20;
const MAX_DESCRIPTORS: usize = 64;

#[derive(Default)]
pub(super) struct SeenOutput {
    /// By descriptor: the last bytes, with which the text may have begun.
    tails: HashMap<u64, Vec<u8>>,
    /// The latest write that had the text. From the statement that printed it, the run comes to that again.
    matched: Vec<u8>,
    /// The addresses of the last bytes of its matches that have yet to be reported, the last first.
    ends: Vec<u64>,
    is_at_match: bool,
}

impl SeenOutput {
    /// `is_again` says that the run has been here before.
    pub fn take_in(&mut self, inspector: &Inspector<'_>, call: &Syscall, text: &[u8], is_again: bool) {
        let pieces = inspector.written_by(call);
        let read =
            |piece: &Range<u64>| inspector.read(piece.start, (piece.end - piece.start).min(MAX_SEARCHED) as usize);
        let contents: Vec<Vec<u8>> = pieces.iter().map(read).collect();
        let bytes = contents.concat();
        self.is_at_match = is_again && self.matched == bytes;
        if self.is_at_match {
            return;
        }
        if self.tails.len() > MAX_DESCRIPTORS {
            self.tails.clear();
        }
        let tail = self.tails.entry(call.args[0]).or_default();
        let mut ends = Vec::new();
        for (piece, content) in pieces.iter().zip(contents) {
            let earlier = tail.len();
            tail.extend(content);
            ends.extend(
                memchr::memmem::find_iter(tail, text).map(|at| piece.start + (at + text.len() - 1 - earlier) as u64),
            );
            tail.drain(..tail.len().saturating_sub(text.len() - 1));
        }
        if !ends.is_empty() {
            ends.reverse();
            (self.matched, self.ends, self.is_at_match) = (bytes, ends, true);
        }
    }

    /// In the write that was taken in last.
    pub fn next_match(&self) -> Option<u64> {
        self.ends.last().copied().filter(|_| self.is_at_match)
    }

    pub fn take_match(&mut self) -> Option<u64> {
        self.ends.pop_if(|_| self.is_at_match)
    }
}
