//! A call's link to its client: cancellation one way, and progress the other.

use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct ClientLink {
    cancelled: AtomicBool,
    progress: Mutex<CallProgress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CallProgress {
    #[default]
    Waiting,
    Hits(u64),
    Writes(u64),
    /// Those at which two runs agree.
    EqualHits(u64),
    Run {
        number: u64,
        of: u64,
    },
}

impl ClientLink {
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn set_progress(&self, progress: CallProgress) {
        *self.progress.lock() = progress;
    }

    pub fn progress(&self) -> CallProgress {
        *self.progress.lock()
    }
}
