//! doctest.

use super::framework::{Framework, Reporter, ResultKinds, also_matched};
use super::transcript::{Transcript, is_rule, number_before};
use crate::model::ListedTest;
use regex::Regex;
use std::sync::LazyLock;

const IS_WARNING: u32 = 1;
const NO_BREAKS: &str = "--dt-no-breaks";

pub static FRAMEWORK: Framework = Framework {
    name: "doctest",
    marks: "7doctest6detail7regTest|regTest@detail@doctest@|7doctest7Context3run",
    library: "libdoctest",
    namespaces: &["doctest::"],
    sources: &["/doctest.h", "/doctest/parts/", "/doctest_fwd.h"],
    locals: &["DOCTEST_RB", "DOCTEST_ANON_SUBCASE", "DOCTEST_CAPTURE", "DOCTEST_MESSAGE"],

    listings: &[&["--dt-list-test-cases", "--dt-no-skip"]],
    read_listing,
    flags_for_name,
    filter_signs: "*?,",
    flags,

    reporters: &[
        // Where it is not inlined, it tells of a failure also while the test has taken `std::cout` away.
        Reporter {
            function: "doctest::addFailedAssert",
            prints: false,
            kinds: Some(ResultKinds { argument: 0, is_pointer: false, is_failure: |level| level & IS_WARNING == 0 }),
        },
        // It asks this only once it has reported something.
        Reporter { function: "doctest::detail::isDebuggerActive", prints: false, kinds: None },
        Reporter { function: "doctest::ConsoleReporter::test_case_exception", prints: true, kinds: None },
    ],
    breaks_without: Some(NO_BREAKS),
    runners: &["doctest::Context::run"],
    plain_assertions: "(DOCTEST_)?(CHECK|REQUIRE)(_FALSE|_NOTHROW|_EQ|_NE|_GT|_LT|_GE|_LE|_UNARY|_UNARY_FALSE)?(_MESSAGE)?",
    read_line,
    exception_words: &["THREW exception"],
    announces_tests: false,

    is_body,
    body_marks: &["DOCTEST_ANON_"],
    body_of: None,
};

fn is_body(function: &str) -> bool {
    static BODY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"DOCTEST_ANON_((FUNC|TMP)_\d+|CLASS_\d+::f)$").expect("it is valid"));
    BODY.is_match(function)
}

fn flags(filter: Option<&str>) -> Vec<String> {
    let mut flags = vec![NO_BREAKS.to_owned(), "--dt-no-colors".to_owned()];
    flags.extend(filter.map(|filter| format!("--dt-test-case={filter}")));
    flags
}

fn read_listing(listing: &str) -> Vec<ListedTest> {
    let names = listing.lines().map(str::trim_end).skip_while(|line| !is_rule(line, '=')).skip(1);
    names.take_while(|line| !is_rule(line, '=')).map(ListedTest::named).collect()
}

fn flags_for_name(asked: &str, listed: &[ListedTest]) -> Option<Vec<String>> {
    let escaped = |name: &str| name.replace('\\', r"\\").replace(',', r"\,");
    // A scenario's name begins with blanks.
    let name = &listed.iter().find(|test| test.name.trim() == asked.trim())?.name;
    let mut flags = flags(Some(&escaped(name)));
    flags.extend(["--dt-no-skip", "--dt-case-sensitive"].map(String::from));
    let others: Vec<String> = also_matched(name, name, listed).into_iter().map(escaped).collect();
    if !others.is_empty() {
        flags.push(format!("--dt-test-case-exclude={}", others.join(",")));
    }
    Some(flags)
}

fn read_line(transcript: &mut Transcript, line: &str) -> bool {
    static FAILURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?::\d+:|\(\d+\):) (?:FATAL )?ERROR: ?(.*)").expect("it is valid"));

    if is_rule(line, '=') {
        transcript.heading = Some(Vec::new());
        return true;
    }
    if let Some(own) = line.strip_prefix("[doctest] ") {
        transcript.heading = None;
        if own.starts_with("test cases:") {
            // Its "skipped" are those that the filter left out.
            transcript.tally.ran = number_before(own, "|");
        }
        return true;
    }
    if let Some(lines) = transcript.heading.take_if(|_| line.is_empty()) {
        let is_name = |line: &&String| line.starts_with("TEST CASE:") || line.starts_with("  Scenario:");
        let mut named = lines.iter().skip_while(|line| !is_name(line));
        transcript.test = named.next().map(|line| line.trim_start_matches("TEST CASE:").trim().to_owned());
        transcript.sections = named.map(|line| line.trim().to_owned()).collect();
        return true;
    }
    if let Some(found) = FAILURE.captures(line) {
        transcript.heading = None;
        transcript.begin_failure(&found[1]);
        transcript.count_as_failed(transcript.test.clone());
        return false;
    }
    if line.ends_with("so marking it as not failed") {
        transcript.tally.failed.retain(|failed| Some(failed) != transcript.test.as_ref());
    }
    transcript.add_to_heading(line)
}
