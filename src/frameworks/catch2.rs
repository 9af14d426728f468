//! Catch2, versions 2 and 3.

use super::framework::{Framework, Reporter, also_matched};
use super::transcript::{Transcript, is_rule, number_before};
use crate::model::ListedTest;
use regex::Regex;
use std::sync::LazyLock;

/// It wraps the lines of a heading to this width.
const CONSOLE_WIDTH: usize = 79;

pub static FRAMEWORK: Framework = Framework {
    name: "Catch2",
    marks: "5Catch7AutoReg|AutoReg@Catch@|5Catch7Session16applyCommandLine",
    library: "libCatch2",
    namespaces: &["Catch::"],
    sources: &["/catch.hpp", "/catch_amalgamated.", "/include/catch2/", "/src/catch2/"],
    locals: &["catchAssertionHandler", "catch_internal_Section", "scopedMessage", "capturer"],

    // Each version refuses the other's flags. The star takes in hidden tests.
    listings: &[&["--list-test-names-only", "*"], &["--list-tests", "--verbosity", "quiet", "*"]],
    read_listing,
    flags_for_name,
    filter_signs: "*[,~\"",
    flags: |filter| filter.map(str::to_owned).into_iter().collect(),

    reporters: &[Reporter { function: "Catch::RunContext::assertionEnded", prints: true, kinds: None }],
    breaks_without: None,
    runners: &["Catch::RunContext::runCurrentTest"],
    plain_assertions: "(CATCH_)?(CHECK|REQUIRE)(_FALSE|_THAT|_NOTHROW)?",
    read_line,
    exception_words: &["due to unexpected exception"],
    announces_tests: false,

    is_body,
    body_marks: &["C_A_T_C_H", "CATCH2_INTERNAL_"],
    body_of: None,
};

fn is_body(function: &str) -> bool {
    static BODY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(C_A_T_C_H_+T_E|CATCH2_INTERNAL_TE)\w*\d(::test)?$").expect("it is valid"));
    // A fixture's class has such a name too, and so have its constructor and destructor.
    BODY.is_match(function) && function.matches("C_A_T_C_H").count() + function.matches("CATCH2_").count() == 1
}

fn read_listing(listing: &str) -> Vec<ListedTest> {
    let is_name = |line: &&str| !line.is_empty() && !line.starts_with("Filters: ");
    listing.lines().map(str::trim_end).filter(is_name).map(ListedTest::named).collect()
}

fn flags_for_name(asked: &str, listed: &[ListedTest]) -> Option<Vec<String>> {
    // A name that was taken from the console may have been wrapped.
    let unwrapped = |name: &str| name.replace([' ', '-'], "");
    let exact = listed.iter().find(|test| test.name == asked);
    let test = exact.or_else(|| {
        listed.iter().find(|test| asked.len() >= CONSOLE_WIDTH && unwrapped(&test.name) == unwrapped(asked))
    })?;
    // That beginning would be taken for an order, and cannot be escaped.
    let pattern =
        test.name.strip_prefix("exclude:").map_or_else(|| test.name.clone(), |rest| format!("*xclude:{rest}"));
    let others = also_matched(&pattern, &test.name, listed).into_iter().map(|other| format!("~\"{}\"", escaped(other)));
    Some([format!("\"{}\"", escaped(&pattern))].into_iter().chain(others).collect())
}

fn escaped(name: &str) -> String {
    let mut filter = String::new();
    for c in name.chars() {
        if "\\,[]~\"".contains(c) {
            filter.push('\\');
        }
        filter.push(c);
    }
    filter
}

/// The test's name, which may go on over several lines, and then a line for each section.
fn read_heading(transcript: &mut Transcript, lines: &[String]) {
    let mut name = lines.first().cloned().unwrap_or_default();
    let mut used = 1;
    for pair in lines.windows(2) {
        let next = pair[1].trim_start();
        let is_full = pair[0].len() + 1 + next.split(' ').next().unwrap_or_default().len() > CONSOLE_WIDTH;
        if !is_full || pair[1].len() - next.len() == 2 {
            break;
        }
        name = format!("{name} {next}");
        used += 1;
    }
    transcript.test = Some(name);
    transcript.sections = lines.iter().skip(used).map(|line| line.trim().to_owned()).collect();
}

fn read_line(transcript: &mut Transcript, line: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(:\d+|\(\d+\)): FAILED:$").expect("it is valid"));
    static BANNER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(Filters: |Randomness seeded to: |Run with -\? for|assertions: |No test cases matched )| is a Catch2? v.* host application\.$")
            .expect("it is valid")
    });
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\S.*\.(cpp|cc|cxx|hpp|h)(:\d+|\(\d+\))$").expect("it is valid"));

    if is_rule(line, '-') {
        match transcript.heading.take() {
            Some(lines) => read_heading(transcript, &lines),
            None => transcript.heading = Some(Vec::new()),
        }
        return true;
    }
    if FAILURE.is_match(line) {
        transcript.heading = None;
        transcript.begin_failure("");
        transcript.count_as_failed(transcript.test.clone());
        return false;
    }
    if line.starts_with("All tests passed (") {
        transcript.tally.ran = number_before(line, "test case");
    } else if let Some(counts) = line.strip_prefix("test cases:") {
        transcript.tally.ran = counts.split_whitespace().next().and_then(|total| total.parse().ok());
        if counts.split('|').all(|count| !count.trim_end().ends_with("failed")) {
            // Any were allowed to.
            transcript.tally.failed.clear();
        }
        transcript.tally.skipped = number_before(counts, "skipped").unwrap_or(0);
    } else if line == "No tests ran" {
        transcript.tally.ran = Some(0);
    } else {
        let is_other_rule = ['~', '.', '='].into_iter().any(|sign| is_rule(line, sign));
        return transcript.add_to_heading(line) || is_other_rule || BANNER.is_match(line) || PLACE.is_match(line);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_name_is_put_together_and_found() {
        let (rule, start) = ("-".repeat(79), "word ".repeat(15));
        let output = format!("{rule}\n{start}one/\ntwo, [3]\n  part\n{rule}\na.cpp:3: FAILED:\n  CHECK( x )\n");
        let failure = Transcript::of(read_line, &output).take_failure().unwrap();
        assert_eq!((failure.sections, failure.message), (vec!["part".to_owned()], vec!["  CHECK( x )".to_owned()]));
        let listed = [ListedTest::named(&format!("{start}one/two, [3]"))];
        assert_eq!(flags_for_name(&failure.test.unwrap(), &listed).unwrap(), [format!(r#""{start}one/two\, \[3\]""#)]);
    }
}
