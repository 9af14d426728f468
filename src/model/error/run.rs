//! Why a program cannot be moved, paused or fed, or an instance cannot be had.

use crate::model::{InstanceId, State, Unrecordable};
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunError {
    NotPaused(State),
    /// With the debugger's words.
    NeedsProcess(String),
    CoreCannotRun,
    NothingRecorded,
    NotRecordedThisFar(Unrecordable),
    AssignmentInPast,
    CallAmongEmulatedThreads,
    /// Its recording can only be run backwards.
    Over,
    OutermostFrame(String),
    /// An interrupt has not worked yet. It stands until the next stop.
    NotInterrupted(PauseObstacle),
    /// The program could not be stopped for a moment.
    NotHeld(PauseObstacle),
    /// With the system's words, as is the next.
    MemoryNotWritten(String),
    NoThread(String),

    InputNotOurs,
    InputClosed,
    /// This many bytes are unread.
    InputBacklog(usize),

    NoSuchInstance {
        id: InstanceId,
        known: Vec<InstanceId>,
    },
    InstancesInUse(usize),
    DebuggerEndedWithProcess,
    NotOursToRerun,
}

/// Why a program may not have stopped within some time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PauseObstacle {
    DebuggerLostTrack,
    InKernel(Duration),
    BlocksInterrupt(Duration),
}
