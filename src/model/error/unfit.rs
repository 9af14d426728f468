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
    RecordsText,
    Calls,
    UnusualRegister,
    NoFixedOffset,
    StructInRegisters,
    TooDeep,
    PointerArithmetic,
    NoSimpleLocation {
        variable: String,
    },
    UnknownName(String),
    /// In the assembler's own words.
    Assembler(String),
}
