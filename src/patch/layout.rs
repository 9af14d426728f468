//! The memory that probes share with us. On any processor it is made of 64-bit little-endian cells.

use crate::model::Pid;

pub const CELL_BYTES: u64 = size_of::<u64>() as u64;
pub(super) const CACHE_LINE: u64 = 64;
pub(super) const PAGE: u64 = 4096;

/// More than there can be breakpoints at once.
pub const MAX_PROBES: u32 = 1 << 14;
/// While this cell is not 0, every hit goes to the debugger.
pub const HITS_BARRED: u64 = 0;
/// The buffer of rows starts with the number of its slots that have been claimed.
pub const ROWS: u64 = counters_of(MAX_PROBES);
pub const RING_BYTES: u64 = (ROWS + FIRST_SLOT + SLOT_CAPACITY * SLOT_BYTES).next_multiple_of(PAGE);

/// Each probe's have a cache line to themselves.
pub const fn counters_of(probe: u32) -> u64 {
    CACHE_LINE * (1 + probe as u64)
}

// Offsets from a probe's counters.
pub const PASSES: u64 = 0;
pub const HITS: u64 = CELL_BYTES;
/// From this number of hits on, they go to the debugger.
pub const HIT_LIMIT: u64 = 2 * CELL_BYTES;

pub const FIRST_SLOT: u64 = CELL_BYTES;
pub const SLOT_PAYLOAD_BYTES: u64 = 128;
/// A slot is a header and its payload. Only a row's first has the header filled, last of all, so such a row is whole.
pub const SLOT_BYTES: u64 = CELL_BYTES + SLOT_PAYLOAD_BYTES;
pub const SLOT_CAPACITY: u64 = 32_768;

/// A row has a cell for each column.
pub const MAX_COLUMNS: usize = 16;
/// If it has text, blocks follow: an address, a length, and the bytes in whole cells. The address 0 ends them.
pub const KEPT_BYTES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RowHeader {
    /// The job's number.
    pub probe: u32,
    /// The thread's id in the system.
    pub thread: Pid,
    pub slots: u8,
}

impl RowHeader {
    pub const SLOTS_SHIFT: u32 = 56;

    pub fn encode(self) -> u64 {
        u64::from(self.slots) << Self::SLOTS_SHIFT | u64::from(self.probe) << u32::BITS | u64::from(self.thread)
    }

    /// `None` for a slot that begins no row, or none that is written yet.
    pub fn decode(cell: u64) -> Option<Self> {
        let slots = (cell >> Self::SLOTS_SHIFT) as u8;
        (slots > 0).then_some(Self { probe: (cell >> u32::BITS) as u32 % MAX_PROBES, thread: cell as Pid, slots })
    }
}
