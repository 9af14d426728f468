//! The words for tests: one that fails, and how a run of them ended.

use super::advice::{LAUNCH_TEST, ToolName::GetProgramOutput, text_argument};
use super::text::{LineKind, Text};
use super::words::{count, join};
use crate::investigate::test_outcome::TestOutcome;
use crate::model::text::{clip, quote};
use crate::model::{Exception, Exit, FailureEvent, TestFailure, TestTally};

const LISTED_FAILURES: usize = 8;
const NAME_BYTES: usize = 200;

pub fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    join(names.into_iter().map(|name| quote(&clip(name.as_ref(), NAME_BYTES))), ", ")
}

pub fn thrown(exception: &Exception) -> String {
    match &exception.what {
        Some(what) => format!("{}: {}", exception.type_name, quote(&clip(what, 300))),
        None => exception.type_name.clone(),
    }
}

pub fn failure(TestFailure { test, sections, event }: &TestFailure) -> String {
    let mut words = match test {
        Some(test) => format!("test {} failed", names([&test.name])),
        None => "the test framework has met a failure".to_owned(),
    };
    if let Some(parameter) = test.as_ref().and_then(|test| test.parameter.as_ref()) {
        words += &format!(", where {}", clip(parameter, NAME_BYTES));
    }
    if !sections.is_empty() {
        words += &format!(", in {}", quote(&clip(&sections.join(" / "), NAME_BYTES)));
    }
    if let FailureEvent::Thrown { exception, is_in_assertion, .. } = event {
        let fate = if *is_in_assertion { "an assertion does not expect" } else { "nothing in it catches" };
        words += &format!(": {fate} {}", thrown(exception));
    }
    words
}

pub fn lines_left_out(lines: usize) -> String {
    format!("...{} more: {GetProgramOutput}", count(lines, "line"))
}

/// Adds to the report of an exit.
pub fn outcome(text: &mut Text, exit: &Exit, outcome: &TestOutcome) {
    let TestTally { ran, skipped, failed } = &outcome.tally;
    let is_clean = *exit == Exit::Code(0);
    if let Some(test) = &outcome.unfinished {
        text.headline += &format!(", in the middle of test {}", names([test]));
    }
    text.are_tests_amiss = outcome.unfinished.is_some() || *ran == Some(0) || !failed.is_empty();
    if let Some(first) = failed.first() {
        let mut listed = names(failed.iter().take(LISTED_FAILURES));
        if failed.len() > LISTED_FAILURES {
            listed += &format!(", and {} more", failed.len() - LISTED_FAILURES);
        }
        let total = ran.map(|ran| format!(" of {ran}")).unwrap_or_default();
        text.headline += &format!("; {}{total} had failures", count(failed.len(), "test"));
        text.line(format!("failed: {listed}"));
        text.failed_tests.clone_from(failed);
        if outcome.asked.is_none() {
            let call = LAUNCH_TEST.with_each(&[&text_argument(&outcome.program), &text_argument(first)]);
            let rest = if outcome.has_settings { ", with the same args, cwd and env," } else { "" };
            text.line_of(LineKind::Advice, format!("{call}{rest} stops at the first failure"));
        }
        return;
    }
    let Some(asked) = &outcome.asked else { return };
    text.headline += &match ran {
        Some(0) if outcome.nearest.is_empty() => format!("; no test ran for {}", names([asked])),
        Some(0) => format!("; no test ran for {}; the nearest: {}", names([asked]), names(&outcome.nearest)),
        Some(ran) if is_clean && ran == skipped => format!("; {} skipped, and none passed", count(*ran, "test")),
        Some(ran) if is_clean && *skipped > 0 => {
            format!("; {} passed, and {skipped} skipped", count(ran.saturating_sub(*skipped), "test"))
        }
        Some(ran) if is_clean => format!("; {} passed", count(*ran, "test")),
        Some(ran) => format!("; {} ran, and no failure within one was printed", count(*ran, "test")),
        None if outcome.unfinished.is_some() => String::new(),
        None => format!("; {} printed no summary of its tests on the console", outcome.framework),
    };
}

/// For one of the test programs of a build folder. Each `earlier` one has passed that many tests.
pub fn other_programs(earlier: &[u64], left: usize) -> Text {
    let mut text = Text::default();
    if !earlier.is_empty() {
        let tests = count(earlier.iter().sum::<u64>(), "test");
        text.line(format!("before this one, {} passed {tests}", count(earlier.len(), "program")));
    }
    if left > 0 {
        text.line(format!("not run: {} of this build folder", count(left, "program")));
    }
    text
}
