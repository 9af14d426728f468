//! What has to be known of a framework. Functions are named as frames are: with no parameters or template arguments.

use super::transcript::ReadLine;
use crate::model::ListedTest;
use regex::Regex;

pub struct Framework {
    pub name: &'static str,
    /// A pattern for the symbols that its programs define or import, as GCC and as MSVC mangle them.
    pub marks: &'static str,
    /// A part of the name of its shared library.
    pub library: &'static str,
    pub namespaces: &'static [&'static str],
    /// Parts of the paths of its source files.
    pub sources: &'static [&'static str],
    /// The variables that its macros declare, less the underscores and numbers that they add.
    pub locals: &'static [&'static str],

    /// The flags that list the tests. Each set is tried until one does.
    pub listings: &'static [&'static [&'static str]],
    pub read_listing: fn(&str) -> Vec<ListedTest>,
    /// The flags for a name that is among the listed tests, also a disabled one, or that stands for some of them.
    pub flags_for_name: fn(&str, &[ListedTest]) -> Option<Vec<String>>,
    /// Any other name that has one of these is a filter.
    pub filter_signs: &'static str,
    /// Without a filter, they run every test.
    pub flags: fn(filter: Option<&str>) -> Vec<String>,

    pub reporters: &'static [Reporter],
    /// Under a debugger it executes a breakpoint instruction after each failure, unless it has this flag.
    pub breaks_without: Option<&'static str>,
    /// The functions that catch what escapes from a test.
    pub runners: &'static [&'static str],
    /// A pattern for the assertions that fail if their expression throws.
    pub plain_assertions: &'static str,
    pub read_line: ReadLine,
    /// Its report of an exception has one of these.
    pub exception_words: &'static [&'static str],
    /// It prints each test's name before running it.
    pub announces_tests: bool,

    pub is_body: fn(&str) -> bool,
    /// A part of the symbol of each test's body.
    pub body_marks: &'static [&'static str],
    /// How the name of a test's function ends. `None` if it is made up, so that only the source tells.
    pub body_of: Option<fn(&str) -> String>,
}

/// A function that a failure passes, and that an assertion which holds does not, as a rule. The optimiser must not be
/// able to inline it.
pub struct Reporter {
    pub function: &'static str,
    /// The report is printed during the call, and not before it.
    pub prints: bool,
    pub kinds: Option<ResultKinds>,
}

/// An argument tells a failure from whatever else is reported.
pub struct ResultKinds {
    pub argument: usize,
    /// It points to the number, and is not that itself.
    pub is_pointer: bool,
    pub is_failure: fn(u32) -> bool,
}

/// The other tests that a name with wildcards would run, where those cannot be escaped.
pub(super) fn also_matched<'t>(pattern: &str, name: &str, listed: &'t [ListedTest]) -> Vec<&'t str> {
    let compile = |pattern: &str| {
        Regex::new(&format!("(?i)^{}$", regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")))
    };
    let Ok(pattern) = compile(pattern) else { return Vec::new() };
    let others = listed.iter().map(|test| test.name.as_str());
    // One whose own name would leave this test out has to stay.
    others.filter(|other| pattern.is_match(other) && compile(other).is_ok_and(|own| !own.is_match(name))).collect()
}
