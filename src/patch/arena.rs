//! The memory that probes need inside the program: code near theirs, and the ring that they share with us.

use super::injector::Injector;
use super::layout::{CACHE_LINE, PAGE, RING_BYTES};
use super::ring::Ring;
use super::trampoline::{Addresses, Trampoline};
use crate::model::{PatchError, Result};
use crate::os::ProcessMemory;
use std::ops::Range;
use std::path::Path;

pub const ARENA_CODE_BYTES: u64 = 256 << 10;
/// A jump reaches further, which leaves room for the data of the code that is moved.
const REACH: u64 = 3 << 29;

const READ_EXECUTE: u64 = 5;
const READ_WRITE: u64 = 3;
const SHARED: u64 = 1;
const PRIVATE_ANONYMOUS_NOREPLACE: u64 = 0x10_0022;
const NO_FILE: u64 = u64::MAX;
const WIPE_ON_FORK: u64 = 18;
const READ_WRITE_CLOEXEC: u64 = 0x8_0002;

pub struct Arena {
    /// The first page holds the flag that enables the probes.
    start: u64,
    /// What is left of each mapping for code.
    free: Vec<Range<u64>>,
    /// Where the program has the ring.
    ring_start: u64,
    pub ring: Ring,
}

impl Arena {
    /// Maps it at `start`, which must be free. The ring's file goes into `scratch`.
    pub fn map(injector: &mut Injector<'_>, memory: &ProcessMemory, start: u64, scratch: &Path) -> Result<Self> {
        let calls = injector.convention;
        let (ring, path) = Ring::create(scratch).map_err(|error| PatchError::NoFile(error.to_string()))?;
        let start = map_code(injector, start)?;
        injector.call(calls.madvise, &[start, PAGE, WIPE_ON_FORK])?;
        let flag_and_path = [&[1], path.as_os_str().as_encoded_bytes(), &[0]].concat();
        write_code(memory, start, &flag_and_path)?;

        let descriptor = injector.call(calls.open, &[start + 1, READ_WRITE_CLOEXEC])?;
        let below = start.saturating_sub(RING_BYTES);
        let mapped = injector.call(calls.mmap, &[below, RING_BYTES, READ_WRITE, SHARED, descriptor, 0]);
        injector.call(calls.close, &[descriptor])?;
        Ok(Self {
            start,
            free: Vec::from_iter(Some(start + PAGE..start + ARENA_CODE_BYTES)),
            ring_start: mapped?,
            ring,
        })
    }

    /// Maps more room for code at `start`, which must be free.
    pub fn grow(&mut self, injector: &mut Injector<'_>, start: u64) -> Result<()> {
        let start = map_code(injector, start)?;
        self.free.push(start..start + ARENA_CODE_BYTES);
        Ok(())
    }

    /// Where a trampoline of up to `size` bytes can go that `site` jumps to, and what it uses if it is that probe's.
    pub fn addresses(&self, probe: u32, site: u64, size: u64) -> Option<Addresses> {
        let room = self.free.iter().find(|room| room.end - room.start >= size && room.start.abs_diff(site) < REACH)?;
        Some(Addresses { enabled: self.start, ..Addresses::in_ring(room.start, self.ring_start, probe) })
    }

    /// Puts in a trampoline that was built for [`Self::addresses`]. Nothing jumps to it yet.
    pub fn add(&mut self, memory: &ProcessMemory, trampoline: &Trampoline) -> Result<()> {
        let end = (trampoline.start + trampoline.code.len() as u64).next_multiple_of(CACHE_LINE);
        let room = self.free.iter_mut().find(|room| room.start == trampoline.start && end <= room.end);
        room.ok_or(PatchError::ArenaFull)?.start = end;
        write_code(memory, trampoline.start, &trampoline.code)
    }
}

fn map_code(injector: &mut Injector<'_>, start: u64) -> Result<u64> {
    let arguments = [start, ARENA_CODE_BYTES, READ_EXECUTE, PRIVATE_ANONYMOUS_NOREPLACE, NO_FILE, 0];
    injector.call(injector.convention.mmap, &arguments)
}

pub fn write_code(memory: &ProcessMemory, address: u64, code: &[u8]) -> Result<()> {
    memory.write(address, code).map_err(|error| PatchError::CodeNotWritten(error.to_string()).into())
}
