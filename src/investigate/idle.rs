//! When to stop a program and look for a deadlock, where all that the system shows is the processor time that it uses.

use crate::instance::Status;
use crate::os;
use std::time::{Duration, Instant};

const FIRST_PATIENCE: Duration = Duration::from_millis(300);
/// Other threads can be busy beside a deadlock, so a busy program is looked at too, but this much more seldom.
const BUSY_FACTOR: u32 = 10;

pub struct IdleWatch {
    /// The time that it had used, and since when.
    unchanged: Option<(f64, Instant)>,
    last_look: Instant,
    looks: u32,
    passes: u64,
}

impl Default for IdleWatch {
    fn default() -> Self {
        Self { unchanged: None, last_look: Instant::now(), looks: 0, passes: 0 }
    }
}

impl IdleWatch {
    /// Each time that this holds, it takes twice as long to hold again.
    pub fn has_lasted(&mut self, status: &Status) -> bool {
        let Some(used) = status.local_pid().and_then(os::cpu_seconds) else { return false };
        // A stop in the midst of passing a breakpoint makes GDB lose hits.
        if status.passes != self.passes {
            *self = Self { looks: self.looks, passes: status.passes, ..Self::default() };
        }
        self.unchanged.take_if(|(before, _)| *before != used);
        let (_, since) = self.unchanged.get_or_insert((used, Instant::now()));
        let patience = FIRST_PATIENCE * 2u32.saturating_pow(self.looks);
        let has_lasted = since.elapsed() >= patience || self.last_look.elapsed() >= patience * BUSY_FACTOR;
        if has_lasted {
            *self = Self { looks: self.looks + 1, passes: self.passes, ..Self::default() };
        }
        has_lasted
    }
}
