//! The memory that probes share with us. On any processor it is made of 64-bit little-endian cells.

use crate::model::Pid;

pub const CELL_BYTES: u64 = size_of::<u64>() as u64;

// Offsets from a probe's counters.
pub const PASSES: u64 = 0;
pub const HITS: u64 = CELL_BYTES;
/// From this number of hits on, they go to the debugger.
pub const HIT_LIMIT: u64 = 2 * CELL_BYTES;

/// The buffer of rows starts with the number that have been claimed, which can exceed its capacity.
pub const FIRST_ROW: u64 = CELL_BYTES;
pub const MAX_COLUMNS: usize = 16;
/// A row is a header and then its values. The header is written last, so a row that has one is whole.
pub const ROW_BYTES: u64 = CELL_BYTES * (1 + MAX_COLUMNS as u64);
pub const ROW_CAPACITY: u64 = 32_768;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RowHeader {
    /// The job's number.
    pub probe: u32,
    /// The thread's id in the system.
    pub thread: Pid,
}

impl RowHeader {
    /// Never zero.
    pub fn encode(self) -> u64 {
        u64::from(self.probe + 1) << 32 | u64::from(self.thread)
    }

    /// `None` for a row that is not written yet.
    pub fn decode(cell: u64) -> Option<Self> {
        Some(Self { probe: ((cell >> 32) as u32).checked_sub(1)?, thread: cell as Pid })
    }
}
