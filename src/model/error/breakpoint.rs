//! Why a breakpoint or a watchpoint cannot be had.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BreakpointError {
    TooMany(usize),
    /// A bare line number, with no frame to take the file from.
    LineWithoutFile(u32),
    FileWithoutLine(String),
    NoCodeAt(u64),
    NoCodeFromLine {
        file: String,
        line: u32,
    },
    InReplacedLibrary(String),
    Unbound(Unbound),
    UntilUnbound {
        until: String,
        why: Unbound,
    },
    NoSourceLines(String),
    NoKernelEvents,
    OutputOnlyStops,
    NoSuchSystemCall {
        name: String,
        similar: Vec<String>,
    },
    /// With the debugger's words.
    NotAGlobal {
        expression: String,
        words: String,
    },
    WatchTooLarge {
        expression: String,
        size: u64,
        limit: u64,
    },
    WatchRegistersInUse {
        expression: String,
        needed: usize,
        registers: usize,
        in_use: usize,
    },
}

/// Why a breakpoint has no place in the code that is loaded. `similar` are the nearest real names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unbound {
    InWrapper,
    NoFunction { name: String, similar: Vec<String> },
    NoFunctionInFile { name: String, file: String },
    NoFile { file: String, similar: Vec<String> },
    NoRuntime,
}

impl Unbound {
    /// With no near name, the place may be in a library that is yet to be loaded.
    pub fn looks_misspelt(&self) -> bool {
        matches!(self, Self::NoFunction { similar, .. } | Self::NoFile { similar, .. } if !similar.is_empty())
    }
}
