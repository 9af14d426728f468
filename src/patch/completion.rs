//! Code with which a thread finishes a read or write by itself, and then goes on as if its one call had returned.
//!
//! It is for a process that may have no debugger by then, and so it stays there. It needs no memory of its own: it goes
//! into the padding after a file's code, and keeps its state on the thread's stack.

/// What the code finds at the stack pointer, a word each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CompletionState {
    pub number: u64,
    pub buffer: u64,
    pub length: u64,
    pub done: u64,
    pub return_pc: u64,
}

pub struct Completion {
    pub code: Vec<u8>,
    /// The offset just after its system call. Up to there, the state is all that the thread has done.
    pub after_call: u64,
    /// How far the state is below the thread's own stack pointer.
    pub depth: u64,
}

impl CompletionState {
    pub const WORDS: usize = 5;

    pub fn words(self) -> [u64; Self::WORDS] {
        [self.number, self.buffer, self.length, self.done, self.return_pc]
    }

    pub fn from_words([number, buffer, length, done, return_pc]: [u64; Self::WORDS]) -> Self {
        Self { number, buffer, length, done, return_pc }
    }
}
