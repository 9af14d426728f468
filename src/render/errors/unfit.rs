//! The words for a breakpoint that cannot be compiled.

use crate::model::Unfit;
use std::fmt;

impl fmt::Display for Unfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotLoaded => "its place is not loaded",
            Self::InlinedOrNoDebugInfo => "its code is inlined, or has no debug info",
            Self::BeforeArguments => "it is before the function's arguments are in their places",
            Self::UnreadableCode => "its code cannot be read",
            Self::BranchInSite => "a call, jump or return lies in the first five bytes of its line",
            Self::BranchIntoSite => "another jump may land in the first five bytes of its line",
            Self::NoRoomForJump => "there is no room for a jump",
            Self::TooFar => "its module is too far from the others that have compiled conditions",
            Self::NotScalar => "it uses more than numbers, pointers, members, arrays and vectors",
            Self::RecordsText => "it records text or an array",
            Self::Calls => "it calls a function",
            Self::UnusualRegister => "a variable is in an unusual register",
            Self::MayBeCaptured => "it may name something that a lambda captured",
            Self::NoFixedOffset => "it uses a bit-field, a virtual base or a smart pointer",
            Self::StructInRegisters => "a struct is in registers",
            Self::TooDeep => "it is nested too deeply",
            Self::PointerArithmetic => "it adds to a pointer",
            Self::NoSimpleLocation { variable } => {
                return write!(out, "`{variable}` is optimized out, or has no simple place");
            }
            Self::UnknownName(name) => return write!(out, "only the debugger knows `{name}`"),
            Self::Assembler(words) => words,
        })
    }
}
