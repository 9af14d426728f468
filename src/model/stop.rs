//! The reasons for which a program stops.

use super::{BreakpointId, DecodedCall, Error, Exception, ReplayFailure, SignalInfo, TestFailure, ThreadId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stop {
    pub thread: ThreadId,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Breakpoint {
        id: BreakpointId,
        hits: u64,
    },
    ConditionFailed {
        id: BreakpointId,
        condition: String,
        error: Error,
    },
    Exception {
        id: BreakpointId,
        caught: bool,
        exception: Option<Exception>,
    },
    Watch {
        id: BreakpointId,
        expression: String,
        old: String,
        new: String,
    },
    Entry,
    /// The `until` location of a continue.
    Reached,
    Step,
    SteppedOut {
        function: String,
        value: Option<String>,
        /// That of the `return` that ran.
        line: Option<u32>,
    },
    SystemCall {
        id: BreakpointId,
        call: DecodedCall,
    },
    Output {
        id: BreakpointId,
        text: String,
        /// Its address, if the program is at the write and not at the statement that printed the text.
        last_byte: Option<u64>,
    },
    /// By a watch of one call, at its end or when its log is full.
    CallFollowed {
        is_over: bool,
    },
    Signal {
        name: String,
        info: Option<SignalInfo>,
        has_handler: bool,
    },
    Sanitizer,
    TestFailed(Box<TestFailure>),
    Interrupted,
    Deadlock,
    Attached,
    /// Held at its first instruction by a waitfor.
    Caught,
    /// By its `until` condition, or else by its number of hits.
    TraceEnded {
        condition_held: bool,
    },
    Other(Anomaly),
}

impl Cause {
    pub fn is_step(&self) -> bool {
        matches!(self, Self::Step | Self::SteppedOut { .. })
    }
}

/// A stop that none of our breakpoints, steps or signals explains.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Anomaly {
    /// In the debugger's own words.
    Reported(String),
    EdgeOfRecording,
    /// It has gone back over the part of the run that was not recorded.
    LastRecorded,
    /// It has gone forward over that part.
    BackInPresent,
    ReplayFailed(ReplayFailure),
    /// With the debugger's words for why.
    RecordingFailed(String),
    /// The stop was not meant to be seen, and the program could not be resumed from it.
    CannotGoOn(Error),
    /// The server panicked while it was working out what the stop meant.
    Bug,
}
