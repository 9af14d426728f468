//! Why a breakpoint cannot be compiled into the program, and so stays with the debugger.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unfit {
    NotLoaded,
    InlinedOrNoDebugInfo,
    BeforeArguments,
    UnreadableCode,
    BranchInSite,
    BranchIntoSite,
    NoRoomForJump,
    TooFar,
    NotScalar,
    RecordsObject,
    NarrowPointers,
    Calls,
    PassesObject,
    CallsWhileRecorded,
    /// What the function that it calls does.
    CalleeChanges,
    CalleeJumps,
    CalleeTooLarge,
    CalleeCalls(String),
    CalleeUses(String),
    UnusualRegister,
    NoFixedOffset,
    InPieces,
    TooDeep,
    RelatedClasses,
    NoSimpleLocation {
        variable: String,
    },
    UnknownName(String),
    /// In the assembler's own words.
    Assembler(String),
}
