//! The processor's four watchpoints.

use crate::os::Tracee;
use std::io;
use std::ops::Range;

pub const MAX_WATCHES: usize = 4;
const FIRST_REGISTER: usize = std::mem::offset_of!(libc::user, u_debugreg);
const STATUS: usize = FIRST_REGISTER + 6 * 8;
const CONTROL: usize = FIRST_REGISTER + 7 * 8;

/// `length` is 1, 2, 4 or 8, and `address` a multiple of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HardwareWatch {
    pub address: u64,
    pub length: u64,
    pub sees_reads: bool,
}

impl HardwareWatch {
    /// `None` if it takes more than the processor has.
    pub fn covering(range: &Range<u64>, sees_reads: bool) -> Option<Vec<Self>> {
        let mut watches = Vec::new();
        let mut address = range.start;
        while address < range.end {
            let length =
                [8, 4, 2, 1].into_iter().find(|size| address.is_multiple_of(*size) && *size <= range.end - address)?;
            watches.push(Self { address, length, sees_reads });
            address += length;
            if watches.len() > MAX_WATCHES {
                return None;
            }
        }
        Some(watches)
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.length
    }
}

pub fn set(thread: Tracee, watches: &[HardwareWatch]) -> io::Result<()> {
    // The kernel checks a new address against the length that the register had.
    thread.write_user_word(CONTROL, 0)?;
    let mut control = 0;
    for (index, watch) in watches.iter().enumerate() {
        thread.write_user_word(FIRST_REGISTER + index * 8, watch.address)?;
        let access = if watch.sees_reads { 0b11 } else { 0b01 };
        let length = if watch.length == 8 { 0b10 } else { watch.length - 1 };
        control |= 1 << (2 * index) | (length << 2 | access) << (16 + 4 * index);
    }
    thread.write_user_word(CONTROL, control)
}

/// The one that made the thread's present stop, if any did.
pub fn triggered(thread: Tracee, watches: &[HardwareWatch]) -> io::Result<Option<HardwareWatch>> {
    if watches.is_empty() {
        return Ok(None);
    }
    let status = thread.read_user_word(STATUS)?;
    let index = (0..watches.len()).find(|index| status >> index & 1 == 1);
    if index.is_some() {
        thread.write_user_word(STATUS, 0)?;
    }
    Ok(index.map(|index| watches[index]))
}
