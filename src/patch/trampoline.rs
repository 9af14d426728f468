//! The code that runs in place of a breakpoint, and the places that jump to it.

use super::layout::{HITS_BARRED, ROWS, counters_of};
use std::ops::Range;

pub struct Addresses {
    /// Where the trampoline goes.
    pub code: u64,
    pub probe: u32,
    /// A byte that is 1, and that the kernel clears in a forked child, which has no debugger.
    pub enabled: u64,
    /// This and the rest are as [`super::layout`] describes.
    pub counters: u64,
    pub rows: u64,
    pub hits_barred: u64,
}

impl Addresses {
    /// For a probe that is always enabled, with the ring at `ring`.
    pub fn in_ring(code: u64, ring: u64, probe: u32) -> Self {
        let (counters, rows, hits_barred) = (ring + counters_of(probe), ring + ROWS, ring + HITS_BARRED);
        Self { code, probe, enabled: 0, counters, rows, hits_barred }
    }
}

/// Instructions whose place a jump to the trampoline takes.
#[derive(Debug, Clone)]
pub struct Window {
    pub address: u64,
    pub original: Vec<u8>,
    pub jump: Vec<u8>,
    pub is_one_instruction: bool,
}

impl Window {
    pub fn covered(&self) -> Range<u64> {
        self.address..self.inside().end
    }

    /// The addresses at which a thread would be in the middle of the jump, or cut off by it.
    pub fn inside(&self) -> Range<u64> {
        self.address + 1..self.address + self.original.len() as u64
    }

    pub fn overlaps(&self, other: &Range<u64>) -> bool {
        self.address < other.end && other.start < self.covered().end
    }
}

#[derive(Clone)]
pub struct Trampoline {
    pub start: u64,
    pub code: Vec<u8>,
    /// The first is at the breakpoint. The others have the branches that would lead into the middle of a jump.
    pub windows: Vec<Window>,
    /// How far its first instruction moves the stack pointer.
    pub frame_bytes: u64,
    /// Where the registers have been saved.
    pub body: u64,
    /// From `body` up to here it changes nothing, so a thread can be sent on to `bail`.
    pub tested: u64,
    /// From here to the end, the code restores the registers and leaves the hit to the debugger.
    pub bail: u64,
    /// An instruction that does nothing, reached with the program's own registers, and followed by a jump to the site.
    pub trap: u64,
    /// Those of each window, and then the jump back. Never empty.
    pub displaced: Vec<Displaced>,
}

/// A thread at `copy` is as one at `original`, but for the bytes that it has `pushed`.
#[derive(Debug, Clone, Copy)]
pub struct Displaced {
    pub copy: u64,
    pub original: u64,
    pub pushed: u64,
}

impl Trampoline {
    /// The breakpoint's address.
    pub fn site(&self) -> u64 {
        self.windows[0].address
    }

    pub fn contains(&self, pc: u64) -> bool {
        (self.start..self.start + self.code.len() as u64).contains(&pc)
    }

    /// Where a thread at the site goes on from, if its pass has been counted already.
    pub fn resume_address(&self) -> u64 {
        self.displaced[0].copy
    }

    /// If `pc` is among the displaced instructions, where the thread would be without the probe.
    pub fn origin_of(&self, pc: u64) -> Option<Displaced> {
        self.displaced.iter().find(|instruction| instruction.copy == pc).copied()
    }
}
