//! The debuggers, and what every layer says about them.

use super::program::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DebuggerKind {
    Gdb,
    Lldb,
}

impl DebuggerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gdb => "GDB",
            Self::Lldb => "LLDB",
        }
    }
}

/// How far a resume takes a thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Motion {
    Continue,
    Over,
    Into,
    Out,
    InstructionOver,
    InstructionInto,
}

/// One of the addresses that a breakpoint is bound to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BreakpointSite {
    pub address: u64,
    pub function: Option<String>,
    pub place: Option<Place>,
}
