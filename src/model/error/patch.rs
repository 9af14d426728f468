//! Why a breakpoint is not compiled into the program.

use super::unfit::Unfit;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PatchError {
    Disabled,
    Unsupported,
    Attached,
    Recording,
    NotInCode,
    EditedByRawCommand,
    InCleanUp,
    TooLarge,
    TooMany(u32),
    Gone,
    NoPlace,
    OnlyDebuggerReads(String),
    NoThreadId,
    TypesDiffer,
    Unfit(Unfit),

    LogsWithCount,
    WatchpointSet,
    CoversBreakpoint,
    LeavesEveryPass,
    ThreadInTheWay,
    DebuggersBreakpoint,
    CodeChanged,
    LibraryChanged,

    NoRoom,
    NoCLibrary,
    UnusualCLibrary,
    /// With the system's words, as is the next.
    NoFile(String),
    CodeNotWritten(String),
    RegistersUnreadable,
    KeptFromSystemCall,
    SystemCallFailed(u64),
    ArenaFull,
}
