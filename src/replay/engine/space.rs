//! A traced process's memory, and the calls that the recorder makes in its name.

use super::ranges::{PAGE, Ranges, length_of};
use super::waiter::{Outcome, TraceWaiter};
use super::x86_64::area::Area;
use super::x86_64::instructions::{CALL, end_of_repeat};
use super::x86_64::registers::{General, WORD};
use crate::model::{Pid, ReplayFailure};
use crate::os::{self, Leash, ProcessMemory, Tracee, Wakeup};
use procfs::FromRead;
use procfs::process::{MMPermissions, MemoryMap, MemoryMaps};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

/// A mapping up to this size is read page by page. Of a larger one, most is never used.
pub const MAX_MAPPING: u64 = 64 << 30;

pub struct Space {
    pub pid: Pid,
    pub memory: ProcessMemory,
    pub area: Rc<Area>,
    pub waiter: Rc<TraceWaiter>,
}

pub fn range_of(map: &MemoryMap) -> Range<u64> {
    map.address.0..map.address.1
}

/// `file` is `maps`, or `smaps` for their flags too.
pub fn maps_of(thread: Pid, file: &str) -> io::Result<Vec<MemoryMap>> {
    let text = fs::read(format!("/proc/{thread}/{file}"))?;
    Ok(MemoryMaps::from_read(String::from_utf8_lossy(&text).as_bytes()).map_err(io::Error::other)?.0)
}

/// As it is, where the list of mappings has it escaped.
pub fn path_of(thread: Pid, map: &MemoryMap) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{thread}/map_files/{:x}-{:x}", map.address.0, map.address.1))
}

/// Has a stopped thread run the gate at `gate`, and leaves its registers as they are then.
pub fn call_through(
    waiter: &TraceWaiter,
    gate: u64,
    thread: Tracee,
    number: i64,
    arguments: &[u64],
) -> Outcome<Result<u64, io::Error>> {
    General::of(thread)?.for_call(gate, number, arguments).give_to(thread)?;
    loop {
        match waiter.resume_briefly(thread, Leash::Free)? {
            Wakeup::Signal(libc::SIGTRAP) => break,
            Wakeup::Signal(libc::SIGSEGV | libc::SIGILL | libc::SIGSYS) => return Err(ReplayFailure::Stuck),
            _ => {}
        }
    }
    let result = General::of(thread)?.result();
    Ok(if (-4095..0).contains(&result) { Err(io::Error::from_raw_os_error(-result as i32)) } else { Ok(result as u64) })
}

impl Space {
    pub fn open(pid: Pid, area: Rc<Area>, waiter: Rc<TraceWaiter>) -> Outcome<Self> {
        let memory = ProcessMemory::open(pid).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { pid, memory, area, waiter })
    }

    pub fn read(&self, range: &Range<u64>) -> Vec<u8> {
        self.memory.read(range.start, length_of(range))
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.memory.read(address, WORD).try_into().ok()?))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Outcome<()> {
        Ok(self.memory.write(address, bytes)?)
    }

    /// What the routines have recorded since the last event.
    pub fn buffered(&self) -> Vec<u8> {
        let buffer = self.area.buffer();
        let length = self.word(self.area.cursor()).unwrap_or(0).min(buffer.end - buffer.start);
        if length == 0 { Vec::new() } else { self.memory.read(buffer.start, length as usize) }
    }

    pub fn empty_buffer(&self) -> Outcome<()> {
        self.write(self.area.cursor(), &[0; WORD])
    }

    /// Where a thread has to get to before its state is one that a replay goes through too. `None` if it is there.
    pub fn ways_out(&self, registers: &General, may_be_repeating: bool) -> Option<Vec<u64>> {
        if self.area.is_in_routine(registers) {
            Some(self.area.exits.clone())
        } else if may_be_repeating {
            end_of_repeat(&self.memory, registers.pc()).map(|end| Vec::from([end]))
        } else {
            None
        }
    }

    pub fn is_call_at(&self, pc: u64) -> bool {
        self.memory.read(pc, CALL.len()) == CALL
    }

    /// The thread must have its signals blocked. Its registers are lost.
    pub fn call(&self, thread: Tracee, number: i64, arguments: &[u64]) -> Outcome<u64> {
        Ok(call_through(&self.waiter, self.area.gate(), thread, number, arguments)??)
    }

    /// The thread must have its signals blocked. Its registers are lost.
    pub fn fork(&self, thread: Tracee) -> Outcome<Fork> {
        // As our child, it is nothing that the program could wait for.
        let pid =
            self.call(thread, libc::SYS_clone, &[libc::CLONE_PARENT as u64, 0, 0, 0, 0, os::RECORDERS_CALL])? as Pid;
        self.waiter.soon(Tracee(pid))?;
        let space = Self::open(pid, self.area.clone(), self.waiter.clone());
        Ok(Fork(space.inspect_err(|_| os::kill_process(pid))?))
    }

    /// The pages that may have been written since the process's latest fork that still lives. A write gives it a copy
    /// of its own, which the kernel shows. The recorder's own area is left out.
    pub fn written_pages(&self, thread: Tracee) -> Outcome<Ranges> {
        const IS_OWN: u64 = 1 << 56;
        const IS_SWAPPED: u64 = 1 << 62;
        const PAGES_AT_ONCE: u64 = 1 << 14;
        let table = File::open(format!("/proc/{}/pagemap", thread.0))?;
        let mut written = Vec::new();
        let mut entries = Vec::new();
        for map in maps_of(thread.0, "maps")? {
            let range = range_of(&map);
            if !map.perms.contains(MMPermissions::WRITE) || self.area.range().contains(&range.start) {
                continue;
            }
            if map.perms.contains(MMPermissions::SHARED) {
                written.push(range);
                continue;
            }
            for first in (range.start / PAGE..range.end / PAGE).step_by(PAGES_AT_ONCE as usize) {
                entries.resize(PAGES_AT_ONCE.min(range.end / PAGE - first) as usize, [0; WORD]);
                table.read_exact_at(entries.as_flattened_mut(), first * WORD as u64)?;
                for (page, entry) in (first..).zip(&entries) {
                    if u64::from_le_bytes(*entry) & (IS_OWN | IS_SWAPPED) != 0 {
                        written.push(page * PAGE..(page + 1) * PAGE);
                    }
                }
            }
        }
        Ok(written.into_iter().collect())
    }
}

/// A process of the recorder's own, with one thread. It ends when this is dropped.
pub struct Fork(Space);

impl Fork {
    pub fn thread(&self) -> Tracee {
        Tracee(self.0.pid)
    }

    pub fn make(&self, number: i64, arguments: &[u64]) -> Outcome<u64> {
        self.0.call(self.thread(), number, arguments)
    }

    pub fn copy(&self) -> Outcome<Self> {
        self.0.fork(self.thread())
    }
}

impl std::ops::Deref for Fork {
    type Target = Space;

    fn deref(&self) -> &Space {
        &self.0
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        // Until it is gone, the pages that it shares do not count as the other's own.
        if self.0.waiter.take(&|thread| thread == self.0.pid).is_some_and(|(_, how)| matches!(how, Wakeup::Ended(_))) {
            return;
        }
        os::kill_process(self.0.pid);
        while self.0.waiter.soon(self.thread()).is_ok_and(|how| !matches!(how, Wakeup::Ended(_))) {}
    }
}
