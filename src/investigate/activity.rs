//! What a running program is doing, as far as can be seen without stopping it.

use super::blocking::{self, Waits};

/// The percentage of a core above which a program counts as busy.
const BUSY_PERCENT: f64 = 20.0;

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    /// The debugger has it stopped just now.
    Held,
    PassingBreakpoints {
        passes: u64,
        /// During the wait.
        per_second: u64,
    },
    Blocked(Waits),
    Busy {
        cpu_percent: Option<f64>,
        waits: Waits,
    },
    /// It runs at this moment, but has had little of the processor.
    SeldomBusy {
        cpu_percent: f64,
        waits: Waits,
    },
}

impl Activity {
    /// For where the system shows no waits.
    pub fn busy(cpu_percent: f64) -> Option<Self> {
        (cpu_percent > BUSY_PERCENT).then(|| Self::Busy { cpu_percent: Some(cpu_percent), waits: Waits::new() })
    }

    /// `cpu_percent` is the share of a core that the program got, if that is known.
    pub fn judge(passes: u64, per_second: u64, waits: Waits, cpu_percent: Option<f64>) -> Self {
        let is_running = blocking::any_runs(&waits);
        if is_running && passes > 0 {
            return Self::PassingBreakpoints { passes, per_second };
        }
        match cpu_percent {
            Some(percent) if percent > BUSY_PERCENT => {
                // The measure is coarse, and one thread cannot have had more than one core.
                let percent = if waits.len() == 1 { percent.min(100.0) } else { percent };
                Self::Busy { cpu_percent: Some(percent), waits }
            }
            _ if !is_running => Self::Blocked(waits),
            Some(cpu_percent) => Self::SeldomBusy { cpu_percent, waits },
            None => Self::Busy { cpu_percent: None, waits },
        }
    }
}
