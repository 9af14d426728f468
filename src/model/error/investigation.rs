//! Why a search, a trace, a history or a comparison has no answer.

use super::Unbound;
use crate::model::{CannotConfine, ThreadId, Trespass};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InvestigationError {
    /// A backtrace was asked to start beyond the stack's end.
    BeyondStack {
        thread: ThreadId,
        start: usize,
    },
    /// We do not read this kind of program's symbols.
    SymbolsUnread,
    /// With the words of the library that compiles it.
    PatternTooLarge(String),
    /// The location is in no code, and seems mistyped.
    Untraceable {
        location: String,
        why: Unbound,
    },
    NotInProgram(Unbound),
    ComparisonEnded,
    /// The location is an event, such as a throw.
    NotAPlaceInCode(String),
    PathsNeedRecorder,
    NoCodeOfYours,
    NotYourFunction,
    TooManyFunctions(usize),
    /// With how many there were.
    NoSuchCall {
        calls: u64,
        may_be_inlined: bool,
    },
    /// The condition held for too few calls.
    NoSuchMatch {
        matches: u64,
        calls: u64,
        is_whole: bool,
    },
    NoSuchOperand {
        wanted: String,
        known: Vec<String>,
    },
    NoSuchPass {
        location: String,
        pass: u64,
    },
    NoKnownHeap,
    NotPaused,
    NotLaunchedHere,
    UnderValgrind,
    AddressesRandomised,
    /// The way to the stop had an interrupt, a raw resume or a reverse step.
    StopNotRepeatable,
    TooMuchInput,
    Rebuilt,
    CannotConfine(CannotConfine),
    SecondRunTrespassed(Trespass),
    SecondRunEnded,
    SecondRunStoppedBeforeMain,
}
