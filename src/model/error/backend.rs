//! Failures in starting a debugger, or in speaking to it.

use crate::model::debugger::DebuggerKind;
use std::path::PathBuf;
use std::time::Duration;

/// A `String` in one of these is the system's or the debugger's text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendError {
    NoWorkingDebugger {
        tried: Vec<DebuggerKind>,
        failures: Vec<StartFailure>,
    },
    CannotSpawn(String),
    CannotStartThread(String),
    CannotWriteScratch(String),
    CannotWriteScript(String),
    CannotLinkProgram(String),
    CannotLinkCore(String),
    CannotPrepareLaunch(String),
    NotGdb,
    /// LLDB went before the bridge had answered.
    BrokenPython(Death),
    NoPidOfLaunch,
    BreakpointNotDescribed,
    WatchpointNotDescribed,
    TargetHasNoProcess,
    CannotRecord,
    NoLinesToStepBy,
    ShellInExpression,
    EvaluationTimedOut(Duration),
    /// It was given up inside a system call, which Windows does not let a debugger end.
    CallBlocked,
    CallEndedProgram,
    CallUnwound {
        place: Option<ScriptPlace>,
        cause: String,
        /// The signal that ended the call, which GDB 13 does not name.
        signal: Option<String>,
    },
    ScriptFailed {
        place: ScriptPlace,
        cause: String,
        printed: String,
    },
    /// A raw command resumed the program before its last line.
    LinesAfterResume,
    Raw(RawRefusal),
    /// To callers, this is a refusal by the debugger like any other.
    Bridge(BridgeError),
}

/// Where a file of GDB commands failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ScriptPlace {
    /// In the raw command itself.
    Line(u32),
    /// In a file of the user's, as GDB names the place.
    Elsewhere(String),
}

/// Why our bridge inside LLDB turned a request down.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BridgeError {
    NoSuchThread {
        number: u32,
    },
    NoSuchFrame {
        index: usize,
    },
    NoSuchBreakpoint,
    CannotSetBreakpoint,
    CannotSetRegister {
        name: String,
    },
    NoStoppedProcess,
    /// LLDB failed, and gave no words.
    Unexplained,
    /// A bug of ours: an exception, or a reply of the wrong shape.
    Failed {
        request: String,
        cause: String,
    },
}

/// Why a raw command is not passed to the debugger. A `String` is the word or line at fault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RawRefusal {
    RunInScript(String),
    ResumeInScript(String),
    SilentWithoutResume,
    OpenGdbBlock,
    OpenLldbBlock(String),
    TakesTerminal(String, DebuggerKind),
    ChangesTarget(String, Alternative),
    ServersSetting(Alternative),
    OnlyOneLineOfCommands,
    ScriptWithoutCode,
    NoExpression(String),
}

/// The server's own way to do what a refused raw command would.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alternative {
    Stop,
    Attach,
    Detach,
    Load,
    NewInstance,
    RunWithArgs,
    RunWithEnv,
    RunInFolder,
    FollowChildren,
    LaunchWrapper,
    InstancePerProcess,
}

/// Why one candidate for a debugger was passed over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StartFailure {
    NotFound(DebuggerKind),
    DoesNotStart { path: PathBuf, cause: StartObstacle },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StartObstacle {
    /// On Windows, LLDB links to a Python that its installer leaves out.
    MissingPython {
        dll: String,
        version: String,
    },
    Died(Death),
    Failed(BackendError),
    /// In the debugger's own words.
    Refused(String),
}

/// Why a debugger is gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Death {
    /// It ended by itself, or someone else ended it. This is the last that it wrote.
    LastWords(String),
    /// We killed it, after it gave no answer for this long.
    Frozen(Duration),
    ShutDown,
    /// It went before this request was made.
    Gone,
}
