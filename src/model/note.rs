//! Things that the user should know, and did not ask about. Each is told once, with the next reply.

use super::error::{Error, StartFailure, Unbound};
use super::exit::{Ending, Exit};
use super::natvis::NatvisProblem;
use super::program::{BreakpointId, Pid, Process, ThreadId};
use super::recording::Unrecordable;
use super::way::Way;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    /// A debugger that was tried before the one that works.
    DebuggerSkipped(StartFailure),
    /// With the debugger's words.
    InitFileFailed(String),
    DebuggerDied(Ending),

    NoDebugInfo {
        program: String,
    },
    MissingPdb(PathBuf),
    MissingSplitDebugInfo(PathBuf),
    RandomAddresses,
    FaultyChild,
    OnlyOneBlockMarked,
    Passed(Way),
    /// With the location.
    EndsAtExecution(String),
    LineMoved {
        asked: u32,
        taken: u32,
    },
    UntilOvertaken,
    RecordedForOutput,
    MayHaveBeenBuffered,
    RecordingEnded(Unrecordable),
    LibraryReplaced(String),
    CoreOfOtherBuild {
        program: String,
    },
    CoreCutShort,
    BrokenNatvis(NatvisProblem),
    OptimisedValues,
    SourceMoved,
    SourceIsNewer {
        file: String,
        is_rebuilt: bool,
    },
    /// Reading a library's debug info has made frames of its inlined calls.
    FrameRenumbered(usize),

    /// With the exception's type, if that is known.
    SteppedIntoCatch(Option<String>),
    SteppedAcrossJump,
    /// With its function.
    SteppedCoroutineFinished(String),
    SteppedCoroutineDestroyed,
    WatchFailed {
        id: BreakpointId,
        error: Error,
    },
    WatchEnded {
        id: BreakpointId,
        expression: String,
        why: WatchEnd,
    },
    RawNumber {
        id: BreakpointId,
        number: u32,
    },
    ConditionKept {
        id: BreakpointId,
        condition: String,
    },
    TraceBeganUnbound(Unbound),
    TraceMayMissHits,
    ThreadsMayMissHits,
    /// With the framework's name.
    NoTestReporter(&'static str),
    /// After this many that the tests expected.
    ThrowsUnwatched(u64),
    /// CTest's properties.
    UnappliedProperties(Vec<&'static str>),
    /// A stop has ended a read or write after `done` bytes.
    CallCutShort {
        thread: ThreadId,
        done: u64,
    },
    /// A stop has made a call of this thread's fail with `EINTR`.
    CallInterrupted(ThreadId),

    ChildKilled {
        pid: Pid,
        signal: String,
    },
    NoInstanceForChildren,
    ChildNotDebugged {
        process: Process,
        error: Error,
    },
    ChildrenMayBeMissed(Error),
    RunningAlready {
        name: String,
        pid: Pid,
    },

    NotesLeftOut(usize),
    SignalsPassed(BTreeMap<String, u64>),
    ChildrenEnded(Vec<ChildrenEnded>),
}

/// Why the memory of a watchpoint no longer holds what was watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WatchEnd {
    FunctionReturned,
    /// By an exception or a `longjmp`.
    FunctionLeft,
    LibraryUnloaded,
    ProgramExecuted,
}

/// The children that ended in one way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChildrenEnded {
    pub exit: Exit,
    pub count: u64,
    pub first: Process,
}
