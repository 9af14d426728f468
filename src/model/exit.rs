//! How a process ends.

use super::error::{Death, Error};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(String),
    /// The process is gone or out of reach, with no status to show.
    Other(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// From outside, by a signal that nobody saw.
    Killed,
    /// With the debugger's words for why.
    LostByDebugger(String),
    TracerDied,
    /// The system showed the end, and the debugger never reported it.
    Unreported,
    DuringLeakCheck,
    /// We ended it, to start another run.
    Replaced,
    /// A waitfor found the process, and could not attach to it.
    NotCaught(Error),
    DebuggerDied(Death, Aftermath),
}

/// What became of a process whose debugger died.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aftermath {
    /// It was ours, and was ended too.
    ProgramEnded,
    /// None was running.
    NoProcess,
    CoreClosed,
    AlreadyEnded,
    /// It runs on, with the breakpoints taken out.
    Repaired,
    /// It runs on, and may still have breakpoints in it.
    AtRisk,
}
