//! The words for a breakpoint that cannot be compiled.

use crate::model::Unfit;
use std::fmt;

impl fmt::Display for Unfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotLoaded => "its place is not loaded",
            Self::InlinedOrNoDebugInfo => "its code has no debug info, or is inlined from an unknown function",
            Self::BeforeArguments => "it is before the function's arguments are in their places",
            Self::UnreadableCode => "its code cannot be read",
            Self::BranchInSite => "its line begins with a short call, jump or return",
            Self::BranchIntoSite => "another jump may land in the first five bytes of its line",
            Self::NoRoomForJump => "there is no room for a jump",
            Self::TooFar => "its module is too far from the others that have compiled conditions",
            Self::NotScalar => "it uses more than numbers, pointers, members, narrow text and the usual containers",
            Self::RecordsObject => "it records an array or an object",
            Self::NarrowPointers => "the program has 32 bits",
            Self::Calls => "it calls a function that is virtual, overloaded, a library's or without code",
            Self::PassesObject => "it calls a function that takes or returns an object",
            Self::CallsWhileRecorded => "it calls a function, and the run is recorded",
            Self::CalleeChanges => "it calls a function that changes a global",
            Self::CalleeJumps => "it calls a function that has a `switch` or calls through a pointer",
            Self::CalleeTooLarge => "it calls a function that is too large",
            Self::CalleeCalls(name) => return write!(out, "it calls a function that calls `{name}`"),
            Self::CalleeUses(instruction) => {
                return write!(out, "it calls a function that has the instruction `{instruction}`");
            }
            Self::UnusualRegister => "a variable is in an unusual register",
            Self::NoFixedOffset => "it uses a member that has no fixed place, as one of a virtual base",
            Self::InPieces => "it needs a part of an object that the optimiser has dropped or split",
            Self::TooDeep => "it is nested too deeply",
            Self::RelatedClasses => "it mixes pointers to related classes",
            Self::NoSimpleLocation { variable } => {
                return write!(out, "`{variable}` is optimized out, or has no simple place");
            }
            Self::UnknownName(name) => return write!(out, "only the debugger knows `{name}`"),
            Self::Assembler(words) => words,
        })
    }
}
