//! Failures in reading frames, values and expressions. An `expression` is as the user typed it.

use super::backend::BackendError;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InspectionError {
    NoFrame {
        thread: u32,
        index: usize,
    },
    /// Only a debugger could answer, and the snapshot has none.
    NoDebugger,
    FrameUnknownToDebugger,
    /// With some of the variables that are not.
    OptimizedOut {
        name: String,
        others: Vec<String>,
    },
    GlobalsNeedDebugInfo,
    AmbiguousFile {
        typed: String,
        candidates: Vec<PathBuf>,
    },

    Incomplete {
        expression: String,
    },
    /// In an expression that is evaluated at every hit.
    Assigns {
        expression: String,
    },
    TooManyOperators {
        limit: usize,
    },
    Misspelt(Box<Misspelling>),
    /// One of the debugger's own.
    UnsetVariable {
        name: String,
    },
    AmbiguousMember {
        name: String,
        candidates: Vec<String>,
    },
    /// The debug info only declares it.
    UndescribedType(String),
    BadCast {
        target: String,
        problem: CastProblem,
    },
    /// Only the debugger could evaluate the expression, and it gets this part wrong.
    DebuggerMisreads {
        part: String,
    },
    /// It would fail at every place of its breakpoint.
    BoundToFail {
        expression: String,
        cause: Box<Misspelling>,
    },
    /// It failed, and may have been meant for another frame.
    WrongFrame {
        cause: Box<EvaluationFailure>,
        local: NearbyLocal,
    },
    NotANumber {
        expression: String,
    },
    CallResult {
        expression: String,
        /// Why the debugger gave none, if it was asked.
        cause: Option<Box<EvaluationFailure>>,
    },
    NotInMemory {
        expression: String,
    },

    Unreadable(Unreadable),
    NoAddress,
    BranchOfUnknownType,
    RangeAsOperand,
    BadRange {
        from: i128,
        to: i128,
    },
    RangeTooLong {
        limit: u64,
    },
    /// In bytes.
    TextTooLong {
        limit: u64,
    },
    /// The program lacks the functions with which we would make an argument.
    NoTemporary,
    /// Of a function that an expression calls.
    NoCode,
    EmptyOptional,
    IndexOutOfRange {
        index: i128,
        size: u64,
    },
    NoTupleElement {
        index: i128,
    },
    /// The keys are in the notation of values.
    NoKey {
        key: String,
        first_keys: Vec<String>,
        has_more: bool,
    },
    /// With the index of the one that it holds.
    OtherAlternative(u64),
    /// An `expected` or the like, in the notation of values.
    NoValue(String),
    EndIterator,
    DivisionByZero,
    UndefinedShift {
        by: i128,
    },
}

impl InspectionError {
    /// A name that is unknown, and that no frame nearby has, with the names that are like it.
    pub fn unknown_name(&self) -> Option<(&str, &[String])> {
        let Self::Misspelt(misspelling) = self else { return None };
        if let Misspelling::Name { name, similar, .. } = &**misspelling { Some((name, similar)) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CastProblem {
    UnknownType,
    UnknownDynamicType,
    OtherDynamicType,
    RepeatedBase,
    VirtualBase,
    PrivateBase,
}

/// Why an expression that was left to the debugger has no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EvaluationFailure {
    /// In its own words.
    Debugger(String),
    Backend(BackendError),
    Inspection(InspectionError),
}

/// A name that means nothing where it was used, and the names that may have been meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Misspelling {
    Name { name: String, function: String, similar: Vec<String> },
    Member { name: String, type_name: String, similar: Vec<String> },
}

/// A local of a frame other than the one that was asked about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NearbyLocal {
    pub name: String,
    pub frame: usize,
    pub function: String,
}

/// What to bear in mind about the value of an expression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValueNote {
    Uninitialised {
        name: String,
    },
    /// The debugger found the name outside the frame, in this module if that is known. The local may have been meant.
    NotTheLocal {
        module: Option<String>,
        local: NearbyLocal,
    },
    /// There is no process, so it is the value in the program's file.
    FromFile,
    /// Only the debugger could read it.
    FormatNotApplied,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unreadable {
    Address(u64),
    OptimizedOut,
    /// The bytes are there, and cannot be a valid object.
    Invalid(Damage),
    EmulatedThreadLocal,
    OutOfTime(Duration),
    /// Part of an object is kept in a way that its printer does not know.
    UnknownLayout,
}

/// What is wrong with an object of a library's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    AbsurdSize,
    UnreadableElements,
    SizeBeyondCapacity,
    SizeAndCapacityDisagree,
    PointersDisagree,
    NodesWithoutSize,
    SizeAndNodesDisagree,
    BadFlag,
    BadIndex,
    EndsAfter(u64),
    Cycle,
    EndlessVisualiser,
    VisualiserFails,
}
