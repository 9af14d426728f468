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
            Self::BranchInSite => "a call, jump or return lies in the first five bytes of its line",
            Self::BranchIntoSite => "another jump may land in the first five bytes of its line",
            Self::NoRoomForJump => "there is no room for a jump",
            Self::TooFar => "its module is too far from the others that have compiled conditions",
            Self::NotScalar => "it uses more than numbers, pointers, members, narrow text and the usual containers",
            Self::RecordsText => "it records text, an array or an object",
            Self::Calls => "it calls a function",
            Self::UnusualRegister => "a variable is in an unusual register",
            Self::NoFixedOffset => "it uses a member that has no fixed place, as one of a virtual base",
            Self::StructInRegisters => "a struct is in registers",
            Self::TooDeep => "it is nested too deeply",
            Self::PointerArithmetic => "it subtracts pointers, or compares those of related classes",
            Self::NoSimpleLocation { variable } => {
                return write!(out, "`{variable}` is optimized out, or has no simple place");
            }
            Self::UnknownName(name) => return write!(out, "only the debugger knows `{name}`"),
            Self::Assembler(words) => words,
        })
    }
}
