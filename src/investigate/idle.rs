//! When to stop a program and look for a deadlock, where all that the system shows is the processor time that it uses.

use crate::instance::Status;
use crate::os;
use std::time::{Duration, Instant};

const FIRST_PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct IdleWatch {
    /// The time that it had used, and since when.
    unchanged: Option<(f64, Instant)>,
    looks: u32,
}

impl IdleWatch {
    /// Each time that this holds, it takes twice as long to hold again.
    pub fn has_lasted(&mut self, status: &Status) -> bool {
        let Some(used) = status.local_pid().and_then(os::cpu_seconds) else { return false };
        match self.unchanged {
            Some((before, since)) if before == used => {
                let has_lasted = since.elapsed() >= FIRST_PATIENCE * 2u32.saturating_pow(self.looks);
                if has_lasted {
                    self.looks += 1;
                    self.unchanged = None;
                }
                has_lasted
            }
            _ => {
                self.unchanged = Some((used, Instant::now()));
                false
            }
        }
    }
}
