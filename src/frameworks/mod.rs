//! What each test framework looks like from outside: its symbols, its flags and what it prints.
//!
//! We take a failure's words from the framework's own console report, and not from its objects. That needs no debug
//! info, holds from one version to the next, and shows values as the user's own printers do.

mod boost;
mod catch2;
mod doctest;
mod framework;
mod googletest;
mod macros;
mod transcript;

pub use framework::{Framework, Reporter, ResultKinds};
pub use googletest::{RUNS_DISABLED, is_death_tests_stderr};
pub use macros::{is_plain_assertion, quoted_name};
pub use transcript::{PrintedFailure, Transcript};

use regex::bytes::RegexSet;
use std::sync::LazyLock;

pub static ALL: [&Framework; 4] = [&googletest::FRAMEWORK, &catch2::FRAMEWORK, &doctest::FRAMEWORK, &boost::FRAMEWORK];

/// How a frame of a test is named whose function has a name that was made up.
pub const TITLE_START: &str = "TEST_CASE(";

/// The framework that a symbol, defined or imported, gives away.
pub fn of_symbol(mangled: &[u8]) -> Option<&'static Framework> {
    static MARKS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(ALL.map(|framework| framework.marks)).expect("they are valid"));
    // Nearly all symbols are none of them, and that is the quicker question.
    if MARKS.is_match(mangled) { Some(ALL[MARKS.matches(mangled).iter().next()?]) } else { None }
}

/// The framework whose test has this function as its body.
pub fn of_body(function: &str) -> Option<&'static Framework> {
    ALL.into_iter().find(|framework| (framework.is_body)(function))
}

pub fn is_body(function: &str) -> bool {
    function.starts_with(TITLE_START) || of_body(function).is_some()
}

/// Whether a type or a function belongs to a framework.
pub fn is_own_name(qualified: &str) -> bool {
    ALL.iter().flat_map(|framework| framework.namespaces).any(|start| qualified.starts_with(start))
}

/// `file` has forward slashes.
pub fn is_own_source(file: &str) -> bool {
    ALL.iter().flat_map(|framework| framework.sources).any(|part| file.contains(part))
}

/// Whether a macro has declared this variable.
pub fn is_own_local(name: &str) -> bool {
    let stem = name.trim_matches(|c: char| c == '_' || c.is_ascii_digit());
    // A plain word may be the user's.
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase());
    !is_plain && ALL.iter().any(|framework| framework.locals.contains(&stem))
}
