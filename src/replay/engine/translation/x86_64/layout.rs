//! The memory that a translation takes in a replay. All of it is in reach of the code, and little is ever touched.

use crate::replay::engine::ranges::PAGE;
use crate::replay::engine::space::Fork;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::registers::WORD;
use crate::replay::messages::MAX_LOG_WORDS;
use iced_x86::Register;
use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use std::ops::Range;

/// Far from where the kernel puts a program, its heap and its mappings.
const START: u64 = 0x2b6d_0000_0000;
const MIB: u64 = 1 << 20;

pub struct CacheLayout;

impl CacheLayout {
    pub(super) const CODE: Range<u64> = START..START + 1024 * MIB;
    pub(super) const DETOURS: Range<u64> = Self::CODE.end..Self::CODE.end + 64 * MIB;
    /// A probe's page of data, for the checks that the hooks share with probes.
    pub const CHECKS: u64 = Self::DETOURS.end;
    /// Where the next word of the log goes.
    pub const CURSOR: u64 = Self::CHECKS + PAGE;
    /// By the low 16 bits of a target. It is aligned to its size.
    pub(super) const TABLE: Range<u64> = Self::CHECKS + MIB..Self::CHECKS + MIB + (1 << 16) * WORD as u64;
    /// A word for each block.
    pub const COUNTERS: Range<u64> = Self::CHECKS + 2 * MIB..Self::CHECKS + 128 * MIB;
    /// Nothing is mapped after it, so a log that is full makes a fault.
    pub const LOG_END: u64 = Self::COUNTERS.end + MAX_LOG_WORDS * WORD as u64;

    /// Where the program's value is kept while our code borrows the register.
    pub(super) fn saved(register: Register) -> u64 {
        Self::CURSOR + (1 + register.number() as u64) * WORD as u64
    }

    pub fn map(fork: &Fork) -> Outcome<()> {
        let flags = (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE) as u64;
        for (range, access) in [(START..Self::CHECKS, PROT_EXEC), (Self::CHECKS..Self::LOG_END, PROT_WRITE)] {
            let access = (PROT_READ | access) as u64;
            fork.make(libc::SYS_mmap, &[range.start, range.end - range.start, access, flags, u64::MAX])?;
        }
        Ok(())
    }

    pub fn unmap(fork: &Fork) -> Outcome<()> {
        fork.make(libc::SYS_munmap, &[START, Self::LOG_END - START]).map(drop)
    }
}
