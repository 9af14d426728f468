//! The tests of a program that was built with a test framework.

use super::program::{Exception, Frame};
use std::sync::Arc;

/// As the name of a test, it means all of them.
pub const ALL_TESTS: &str = "*";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedTest {
    pub name: String,
    /// In the framework's words, such as `GetParam() = 3`.
    pub parameter: Option<String>,
}

impl ListedTest {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), parameter: None }
    }
}

/// The tests that a run is of.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestSelection {
    /// As the user gave it.
    pub asked: String,
    /// The program's arguments: the user's, and the framework's flags for these tests.
    pub words: Vec<String>,
    /// All that the program has. It is empty if they could not be listed.
    pub listed: Arc<[ListedTest]>,
}

/// What a framework has printed of its tests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestTally {
    /// `None` until it has summed up.
    pub ran: Option<u64>,
    /// Of those that ran.
    pub skipped: u64,
    pub failed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestFailure {
    /// `None` outside any test, or if nothing tells which it is.
    pub test: Option<ListedTest>,
    /// From the outermost in.
    pub sections: Vec<String>,
    pub event: FailureEvent,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FailureEvent {
    /// The framework has printed this. If it is about an exception, the stack is unwound.
    Reported { message: Vec<String>, last_throw: Option<Frame> },
    /// Nothing but the framework will catch it. `first_throw` is for one that is being thrown again.
    Thrown { exception: Exception, is_in_assertion: bool, first_throw: Option<Frame> },
}
