//! googletest, with gMock.

use super::framework::{Framework, Reporter, ResultKinds};
use super::transcript::{Transcript, number_before};
use crate::model::ListedTest;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

pub const RUNS_DISABLED: &str = "--gtest_also_run_disabled_tests";

pub static FRAMEWORK: Framework = Framework {
    name: "googletest",
    marks: "MakeAndRegisterTestInfo|InitGoogleTest|InitGoogleMock",
    library: "libgtest",
    namespaces: &["testing::"],
    sources: &[
        "/include/gtest/",
        "/include/gmock/",
        "test/src/gtest",
        "mock/src/gmock",
        "/gtest/gtest.h",
        "/gmock/gmock.h",
        "gtest-all.cc",
    ],
    locals: &[
        "gtest_ar",
        "gtest_msg",
        "gtest_dt",
        "gtest_dt_ptr",
        "gtest_sentinel",
        "gtest_trace",
        "gtest_caught_expected",
        "gtest_caught_any",
    ],

    listings: &[&["--gtest_list_tests"]],
    read_listing,
    flags_for_name,
    filter_signs: "*?:-",
    flags,

    // `EXPECT_FATAL_FAILURE` and its like divert what they expect before it gets here.
    reporters: &[Reporter {
        function: "testing::internal::DefaultGlobalTestPartResultReporter::ReportTestPartResult",
        prints: true,
        kinds: Some(ResultKinds { argument: 1, is_pointer: true, is_failure: |kind| matches!(kind, 1 | 2) }),
    }],
    breaks_without: None,
    // The first can be inlined into the others.
    runners: &[
        "testing::internal::HandleExceptionsInMethodIfSupported",
        "testing::Test::Run",
        "testing::TestInfo::Run",
        "testing::TestSuite::Run",
        "testing::UnitTest::Run",
    ],
    plain_assertions: "(EXPECT|ASSERT)_NO_THROW",
    read_line,
    exception_words: &["C++ exception", "Actual: it throws"],
    announces_tests: true,

    is_body: |function| function.ends_with("::TestBody"),
    body_marks: &["TestBody"],
    body_of: Some(|test| format!("{}_Test::TestBody", as_declared(test).replace('.', "_"))),
};

/// During a death test, the stderr of both processes is such a file. The child is meant to crash.
pub fn is_death_tests_stderr(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().contains("captured_stream."))
}

fn flags(filter: Option<&str>) -> Vec<String> {
    let mut flags = vec!["--gtest_color=no".to_owned()];
    flags.extend(filter.map(|filter| format!("--gtest_filter={filter}")));
    flags
}

fn read_listing(listing: &str) -> Vec<ListedTest> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(  )?(\S+)(?:  # (.*))?$").expect("it is valid"));
    let mut tests = Vec::new();
    let mut suite = None;
    for entry in listing.lines().filter_map(|line| ENTRY.captures(line.trim_end())) {
        let parameter = entry.get(3).map(|parameter| parameter.as_str().to_owned());
        if entry.get(1).is_none() {
            suite = Some((entry[2].to_owned(), parameter)).filter(|(name, _)| name.ends_with('.'));
        } else if let Some((suite, of_suite)) = &suite {
            tests.push(ListedTest { name: format!("{suite}{}", &entry[2]), parameter: parameter.or(of_suite.clone()) });
        }
    }
    tests
}

/// `Suite.Name`, for `Prefix/Suite.Name/3` and for `Suite/0.Name`.
fn as_declared(test: &str) -> String {
    let Some((suite, name)) = test.split_once('.') else { return test.to_owned() };
    let suites: Vec<&str> = suite.split('/').collect();
    let suite = match suites[..] {
        [_, suite] if name.contains('/') => suite,
        [_, suite, _] => suite,
        _ => suites[0],
    };
    format!("{suite}.{}", name.split('/').next().unwrap_or(name))
}

fn flags_for_name(asked: &str, listed: &[ListedTest]) -> Option<Vec<String>> {
    if listed.iter().any(|test| test.name == asked) {
        return Some([flags(Some(asked)), vec![RUNS_DISABLED.to_owned()]].concat());
    }
    let (suite, name) = asked.split_once('.')?;
    let has_instances = listed.iter().any(|test| as_declared(&test.name) == asked);
    has_instances.then(|| flags(Some(&format!("*/{asked}/*:{asked}/*:{suite}/*.{name}:*/{suite}/*.{name}"))))
}

fn read_line(transcript: &mut Transcript, line: &str) -> bool {
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[(={10}|-{10}| RUN {6}| {7}OK |  (?:FAILED|PASSED)  |  SKIPPED | DISABLED )\] ?(.*)")
            .expect("it is valid")
    });
    static OTHER_BANNER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(Running main\(\) from |Note: Google Test filter = | *\d+ FAILED TESTS?$|  YOU HAVE \d+ DISABLED)",
        )
        .expect("it is valid")
    });
    // The second is the form for Visual Studio.
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?::\d+|unknown file): Failure$|(?:\(\d+\)|unknown file): error: (.*)").expect("it is valid")
    });

    // A message can quote the report of another program.
    if !transcript.is_in_failure
        && let Some(found) = FAILURE.captures(line)
    {
        transcript.begin_failure(found.get(1).map_or("", |words| words.as_str()));
        return false;
    }
    let Some(tagged) = TAGGED.captures(line) else { return OTHER_BANNER.is_match(line) };
    let rest = &tagged[2];
    let first_word = rest.split([' ', ',']).next().unwrap_or_default();
    let is_of_test = first_word.contains('.');
    let tag = tagged[1].trim();
    // Until a test has ended, any other such line is from a program that it runs.
    if transcript.test.as_ref().is_some_and(|running| tag == "RUN" || running != first_word) {
        return false;
    }
    match tag {
        "RUN" => transcript.test = Some(first_word.to_owned()),
        "OK" | "SKIPPED" if is_of_test => transcript.test = None,
        "FAILED" if is_of_test => {
            transcript.test = None;
            transcript.count_as_failed(Some(first_word.to_owned()));
        }
        "SKIPPED" => transcript.tally.skipped = number_before(rest, "test").unwrap_or(0),
        "==========" if rest.contains(" ran.") => transcript.tally.ran = number_before(rest, "test"),
        _ => {}
    }
    // The program's last words may have had no line end.
    line.starts_with('[')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_has_the_name_of_its_declaration() {
        for instance in
            ["Sizes.Small", "Some/Sizes.Small/1", "Sizes.Small/big", "Sizes/0.Small", "Some/Sizes/int.Small"]
        {
            assert_eq!(as_declared(instance), "Sizes.Small");
        }
    }

    #[test]
    fn visual_studios_form_is_read_too() {
        let output = "[ RUN      ] A.B\nC:\\a.cpp(3): error: Value of: ok\n  Actual: false\n";
        let failure = Transcript::of(read_line, output).take_failure().unwrap();
        assert_eq!((failure.test.unwrap().as_str(), failure.lines), ("A.B", Some(2..=3)));
        assert_eq!(failure.message, ["Value of: ok", "  Actual: false"]);
    }
}
