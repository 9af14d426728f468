//! When the traps at atomics cost more than they can find. Those that are passed then are taken out until the next
//! system call, which is also the first moment at which a thread that waits can be woken.

use std::collections::BTreeSet;

/// In a row, with no other thread that could run.
const IDLE_POINTS: u32 = 32;
/// In a row, on paths that are known. It is halved each time, so that a long run pays for it about twice.
const KNOWN_POINTS: u32 = 12_000;

#[derive(Default)]
pub struct TrapHeat {
    idle: u32,
    known: u32,
    halvings: u32,
    is_hot: bool,
    lifted: BTreeSet<u64>,
}

impl TrapHeat {
    pub fn count(&mut self, has_other: bool, is_new: bool) {
        self.idle = if has_other { 0 } else { self.idle + 1 };
        self.known = if is_new { 0 } else { self.known + 1 };
        if !self.is_hot && has_other && self.known >= (KNOWN_POINTS >> self.halvings).max(IDLE_POINTS) {
            self.halvings = (self.halvings + 1).min(KNOWN_POINTS.ilog2());
            self.is_hot = true;
        }
        self.is_hot |= self.idle >= IDLE_POINTS;
    }

    /// Whether the trap at `address` is to be taken out now.
    pub fn lifts(&mut self, address: u64) -> bool {
        self.is_hot && self.lifted.insert(address)
    }

    /// After a system call. Returns the traps to put back.
    pub fn cool(&mut self) -> BTreeSet<u64> {
        if std::mem::take(&mut self.is_hot) {
            (self.idle, self.known) = (0, 0);
        }
        std::mem::take(&mut self.lifted)
    }
}
