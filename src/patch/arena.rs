//! The memory that probes need inside the program: code near theirs, and the ring that they share with us.

use super::injector::Injector;
use super::ring::{RING_BYTES, Ring};
use super::trampoline::{Addresses, Trampoline};
use crate::model::{PatchError, Result};
use crate::os::ProcessMemory;
use std::path::Path;

pub const ARENA_CODE_BYTES: u64 = 256 << 10;
const PAGE: u64 = 4096;
const CACHE_LINE: u64 = 64;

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
    next_code: u64,
    /// Where the program has the ring.
    ring_start: u64,
    pub ring: Ring,
}

impl Arena {
    /// Maps it at `start`, which must be free. The ring's file goes into `scratch`.
    pub fn map(injector: &mut Injector<'_>, memory: &ProcessMemory, start: u64, scratch: &Path) -> Result<Self> {
        let calls = injector.convention;
        let (ring, path) = Ring::create(scratch).map_err(|error| PatchError::NoFile(error.to_string()))?;
        let start = injector
            .call(calls.mmap, &[start, ARENA_CODE_BYTES, READ_EXECUTE, PRIVATE_ANONYMOUS_NOREPLACE, NO_FILE, 0])?;
        injector.call(calls.madvise, &[start, PAGE, WIPE_ON_FORK])?;
        let flag_and_path = [&[1], path.as_os_str().as_encoded_bytes(), &[0]].concat();
        write_code(memory, start, &flag_and_path)?;

        let descriptor = injector.call(calls.open, &[start + 1, READ_WRITE_CLOEXEC])?;
        let below = start.saturating_sub(RING_BYTES);
        let mapped = injector.call(calls.mmap, &[below, RING_BYTES, READ_WRITE, SHARED, descriptor, 0]);
        injector.call(calls.close, &[descriptor])?;
        Ok(Self { start, next_code: start + PAGE, ring_start: mapped?, ring })
    }

    /// Where the next trampoline goes, and what it uses if it is that probe's.
    pub fn addresses(&self, probe: u32) -> Addresses {
        Addresses { enabled: self.start, ..Addresses::in_ring(self.next_code, self.ring_start, probe) }
    }

    /// Puts in a trampoline that was built for [`Self::addresses`]. Nothing jumps to it yet.
    pub fn add(&mut self, memory: &ProcessMemory, trampoline: &Trampoline) -> Result<()> {
        let end = (trampoline.start + trampoline.code.len() as u64).next_multiple_of(CACHE_LINE);
        if end > self.start + ARENA_CODE_BYTES {
            return Err(PatchError::ArenaFull.into());
        }
        self.next_code = end;
        write_code(memory, trampoline.start, &trampoline.code)
    }
}

pub fn write_code(memory: &ProcessMemory, address: u64, code: &[u8]) -> Result<()> {
    memory.write(address, code).map_err(|error| PatchError::CodeNotWritten(error.to_string()).into())
}
