//! Why a program cannot be loaded, launched or attached to. `words` are the debugger's or the system's.

use crate::model::obstacle::TracingObstacle;
use crate::model::program::{InstanceId, Pid, Process};
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProgramError {
    BadFile(PathBuf, FileProblem),
    MissingInterpreter(String),
    TooManyScripts(String),
    MissingLoader {
        program: String,
        loader: PathBuf,
    },

    NoneLoaded,
    BadFolder(PathBuf),
    InputGivenTwice,
    BadInputFile(PathBuf),
    CannotFollow,
    NoTerminals,
    TerminalWithOtherStreams,
    InputNotStored {
        words: String,
    },
    NoStreams {
        words: String,
    },
    CannotTrace(TracingObstacle),
    CannotCheckMemory(MemcheckFailure),
    CannotShuffle,

    NoSuchProcess(Pid),
    OwnProcess(Pid),
    /// With no instance, by a followed child's debugger.
    AlreadyDebugged(Pid, Option<InstanceId>),
    EndedBeforeAttach(Process),
    BadRemoteAddress,

    CoreNotOpened {
        path: PathBuf,
        words: String,
    },
    CoreUnreadable(PathBuf),
    NotACore(PathBuf),
    CoreNamesNoProgram,
    MinidumpNeedsLldb,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileProblem {
    Missing { similar: Vec<String> },
    Folder,
    NotRegular,
    Unreadable,
    NotExecutable,
    Core,
    CutShort,
    NoPermission,
}

/// A way of coming by a process that the debugger has failed at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Acquisition {
    /// `printed` is the last that the program wrote.
    Launch {
        printed: Vec<String>,
    },
    Attach {
        process: Process,
        obstacle: TracingObstacle,
    },
    Connect {
        address: String,
        debugger: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MemcheckFailure {
    OtherSystem,
    NotInstalled,
    Sanitized,
    Wrapper,
    Static,
    /// With a recording, another thread order or followed children.
    Combined,
    /// With Valgrind's last words.
    NotStarted(Vec<String>),
}
