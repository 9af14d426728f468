//! What logpoints and traces record, and how fast.

use super::error::{Error, Result, Unfit};
use super::program::ThreadId;
use super::shown::Shown;

/// One value of a row, or why there is none.
pub struct Cell(pub Result<Shown>);

/// One line of the log stream.
pub enum LogEntry<'a> {
    Logpoint { place: &'a str, thread: ThreadId, expressions: &'a [String], values: &'a [String] },
    Trace { hit: u64, thread: ThreadId, values: &'a [String] },
}

/// Which way a breakpoint's condition, count or log runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Compilation {
    Compiled,
    /// A pass at which the compiled terms hold is a stop, for this reason.
    Partly(Unfit),
    Refused(Error),
    /// It is hot, and has not been passed during a continue since.
    AwaitsContinue,
    NotHot,
}
