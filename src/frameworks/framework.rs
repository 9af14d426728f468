//! What has to be known of a framework. Functions are named as frames are: with no parameters or template arguments.

use super::transcript::ReadLine;
use crate::model::ListedTest;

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
    /// The filter for a name that is among the listed tests, or that stands for some of them.
    pub filter_for: fn(&str, &[ListedTest]) -> Option<String>,
    /// A name with one of these is a filter.
    pub filter_signs: &'static str,
    /// The flags for a filter, or for every test. They also run a disabled test if it `is_named`.
    pub flags: fn(filter: Option<&str>, is_named: bool) -> Vec<String>,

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

/// An argument points to an `int`, and these of its values mean a failure.
pub struct ResultKinds {
    pub argument: usize,
    pub failures: &'static [u32],
}
