//! A question about the calls of a function, and how a call can end.

use super::program::Exception;

#[derive(Debug, Clone)]
pub struct CallQuery {
    /// As it was typed.
    pub function: String,
    pub condition: Option<String>,
    /// From 1, among the calls for which the condition holds.
    pub number: Option<u64>,
    /// The levels of callees.
    pub depth: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CallOutcome {
    Returned(Option<String>),
    Threw(Option<Exception>),
    Jumped,
    Unfinished,
}
