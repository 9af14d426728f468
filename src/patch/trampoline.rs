//! The code that runs in place of a breakpoint, and the place that jumps to it.

use super::ring::Ring;
use crate::model::Place;
use crate::symbols::Type;
use crate::values::expression::Expr;
use std::ops::Range;

pub struct ProbeJob<'a> {
    pub number: u32,
    /// Tells the function that is meant from the others that are inlined at the site.
    pub line: Option<&'a Place>,
    pub condition: Option<&'a Expr>,
    pub until: Option<&'a Expr>,
    /// With any of these, the code reads the thread's id from the C library's thread block. Check that it is there.
    pub columns: &'a [Expr],
}

impl ProbeJob<'_> {
    pub const COUNTING: Self = Self { number: 0, line: None, condition: None, until: None, columns: &[] };

    pub fn only_counts(&self) -> bool {
        self.condition.is_none() && self.until.is_none() && self.columns.is_empty()
    }
}

pub struct Addresses {
    /// Where the trampoline goes.
    pub code: u64,
    /// A byte that is 1, and that the kernel clears in a forked child, which has no debugger.
    pub enabled: u64,
    /// This and `rows` are as [`super::layout`] describes.
    pub counters: u64,
    pub rows: u64,
}

impl Addresses {
    /// For a probe that is always enabled, with the ring at `ring`.
    pub fn in_ring(code: u64, ring: u64, probe: u32) -> Self {
        Self { code, enabled: 0, counters: ring + Ring::counters_offset(probe), rows: ring + Ring::ROWS_OFFSET }
    }
}

/// The instructions that the jump to a trampoline displaces.
#[derive(Debug, Clone)]
pub struct PatchSite {
    pub address: u64,
    pub original: Vec<u8>,
    pub instruction_count: usize,
}

impl PatchSite {
    pub fn covered(&self) -> Range<u64> {
        self.address..self.inside().end
    }

    /// The addresses at which a thread would be in the middle of the jump.
    pub fn inside(&self) -> Range<u64> {
        self.address + 1..self.address + self.original.len() as u64
    }

    pub fn is_one_instruction(&self) -> bool {
        self.instruction_count == 1
    }
}

#[derive(Clone)]
pub struct Trampoline {
    pub start: u64,
    pub code: Vec<u8>,
    /// What goes over the site.
    pub jump: Vec<u8>,
    pub column_types: Vec<Type>,
    /// Where the registers have been saved.
    pub body: u64,
    /// From `body` up to here it changes nothing, so a thread can be sent on to `bail`.
    pub tested: u64,
    /// From here to the end, the code restores the registers and leaves the hit to the debugger.
    pub bail: u64,
    /// An instruction that does nothing, reached with the program's own registers, and followed by a jump to the site.
    pub trap: u64,
    /// Never empty.
    pub displaced: Vec<Displaced>,
    /// The jump that follows them, and where it goes.
    pub rejoin: Displaced,
}

#[derive(Debug, Clone, Copy)]
pub struct Displaced {
    pub copy: u64,
    pub original: u64,
}

impl Trampoline {
    pub fn contains(&self, pc: u64) -> bool {
        (self.start..self.start + self.code.len() as u64).contains(&pc)
    }

    /// Where a thread at the site goes on from, if its pass has been counted already.
    pub fn resume_address(&self) -> u64 {
        self.displaced[0].copy
    }

    /// If `pc` is just after a displaced instruction, where the thread would be without the probe.
    pub fn origin_after(&self, pc: u64) -> Option<u64> {
        Some(self.displaced[1..].iter().chain([&self.rejoin]).find(|instruction| instruction.copy == pc)?.original)
    }

    /// If `pc` is at a displaced instruction, where that came from.
    pub fn origin_of(&self, pc: u64) -> Option<u64> {
        Some(self.displaced.iter().find(|instruction| instruction.copy == pc)?.original)
    }
}
