//! Boost.Test.

use super::framework::{Framework, Reporter};
use super::transcript::{Transcript, number_before};
use crate::model::ListedTest;
use regex::Regex;
use std::sync::LazyLock;

const LISTING_INDENT: usize = 4;

pub static FRAMEWORK: Framework = Framework {
    name: "Boost.Test",
    marks: "24auto_test_unit_registrar|auto_test_unit_registrar@ut_detail@|9unit_test14unit_test_main",
    library: "libboost_unit_test",
    namespaces: &["boost::unit_test::", "boost::test_tools::", "boost::execution_"],
    sources: &["/boost/test/"],
    locals: &[],

    listings: &[&["--list_content", "--report_sink=stdout"]],
    read_listing,
    flags_for_name,
    filter_signs: "*,:@!+",
    flags,

    reporters: &[
        Reporter {
            function: "boost::unit_test::output::compiler_log_formatter::log_entry_finish",
            prints: true,
            kinds: None,
        },
        Reporter {
            function: "boost::unit_test::output::compiler_log_formatter::log_exception_finish",
            prints: true,
            kinds: None,
        },
    ],
    breaks_without: None,
    runners: &["boost::execution_monitor::execute"],
    plain_assertions: "BOOST_(CHECK|REQUIRE)_NO_THROW",
    read_line,
    exception_words: &["unexpected exception", "last checkpoint"],
    announces_tests: false,

    is_body: |function| function.ends_with("::test_method"),
    body_marks: &["test_method"],
    body_of: Some(|test| format!("{}::test_method", test.split('<').next().unwrap_or(test).replace('/', "::"))),
};

fn flags(filter: Option<&str>) -> Vec<String> {
    // It refuses a flag that is given twice, so it gets none that it does not need.
    filter.map(|filter| format!("--run_test={filter}")).into_iter().collect()
}

/// A tree by its indentation. A star marks what is enabled, and a description may follow.
fn read_listing(listing: &str) -> Vec<ListedTest> {
    let mut tests: Vec<ListedTest> = Vec::new();
    let mut path: Vec<&str> = Vec::new();
    for line in listing.lines().filter(|line| !line.trim().is_empty()) {
        let entry = line.trim_start();
        let depth = (line.len() - entry.len()) / LISTING_INDENT;
        if depth > 0 && depth == path.len() {
            // The one before was its suite.
            tests.pop();
        }
        path.truncate(depth);
        path.push(entry.split(": ").next().unwrap_or(entry).trim_end().trim_end_matches('*'));
        tests.push(ListedTest::named(&path.join("/")));
    }
    tests
}

fn flags_for_name(asked: &str, listed: &[ListedTest]) -> Option<Vec<String>> {
    let is_meant = |test: &ListedTest| test.name == asked || test.name.starts_with(&format!("{asked}/"));
    listed.iter().any(is_meant).then(|| flags(Some(asked)))
}

fn read_line(transcript: &mut Transcript, line: &str) -> bool {
    static FAILURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:\(\d+\)|:\d+): (?:fatal )?error: in "(.*?)": (.*)"#).expect("it is valid"));
    if let Some(found) = FAILURE.captures(line) {
        transcript.test = Some(found[1].to_owned());
        transcript.begin_failure(&found[2]);
        transcript.count_as_failed(transcript.test.clone());
        return false;
    }
    if line.starts_with("Running ") && line.ends_with("...") && line.contains(" test case") {
        transcript.planned = number_before(line, "test case");
    } else if line.starts_with("*** ") && line.contains(" detected") {
        transcript.tally.ran = transcript.planned;
        if line.contains("No errors") {
            // Any were expected.
            transcript.tally.failed.clear();
        }
    } else if line.starts_with("Test setup error: no test cases matching filter") {
        transcript.tally.ran = Some(0);
    } else {
        return false;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_leaves_of_a_listing_are_tests() {
        let listed = read_listing("a*\n    b*\n        c*: about c\n    d \ne*\n");
        assert_eq!(listed, ["a/b/c", "a/d", "e"].map(ListedTest::named));
    }
}
