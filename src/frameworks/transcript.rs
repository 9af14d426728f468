//! What a framework has printed so far. Each framework's `read_line` fills it in.

use crate::model::TestTally;
use std::ops::RangeInclusive;

const MAX_MESSAGE_LINES: usize = 200;
const MAX_HEADING_LINES: usize = 20;
const MAX_FAILED: usize = 10_000;

/// Takes in one line of a console report. Returns whether that is a banner, which tells a reader nothing.
pub type ReadLine = fn(&mut Transcript, &str) -> bool;

#[derive(Default)]
pub struct Transcript {
    pub tally: TestTally,
    /// The test that was named last.
    pub test: Option<String>,
    pub(super) sections: Vec<String>,
    /// The lines so far of a heading that has not ended.
    pub(super) heading: Option<Vec<String>>,
    /// How many tests it has said that it will run.
    pub(super) planned: Option<u64>,
    failure: Option<PrintedFailure>,
    pub(super) is_in_failure: bool,
    line_number: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PrintedFailure {
    pub test: Option<String>,
    pub sections: Vec<String>,
    pub message: Vec<String>,
    /// Where it is in the output. There are none if the message is too long to be kept whole.
    pub lines: Option<RangeInclusive<u64>>,
}

impl Transcript {
    /// Returns whether the line is a banner.
    pub fn read(&mut self, read_line: ReadLine, number: u64, line: &str) -> bool {
        self.line_number = number;
        let line = anstream::adapter::strip_str(line).to_string();
        if read_line(self, line.trim_end()) {
            self.is_in_failure = false;
            return true;
        }
        let Some(failure) = self.failure.as_mut().filter(|_| self.is_in_failure) else { return line.trim().is_empty() };
        if failure.message.len() == MAX_MESSAGE_LINES {
            failure.lines = None;
        } else if let Some(lines) = failure.lines.as_mut().filter(|lines| *lines.end() != number) {
            *lines = *lines.start()..=number;
            if !line.trim().is_empty() {
                failure.message.push(line.trim_end().to_owned());
            }
        }
        false
    }

    /// The latest, once. Nothing marks the end of a message, so it must be asked for right after it is printed.
    pub fn take_failure(&mut self) -> Option<PrintedFailure> {
        self.is_in_failure = false;
        self.failure.take()
    }

    /// `words` are what the first line says after its place.
    pub(super) fn begin_failure(&mut self, words: &str) {
        self.is_in_failure = true;
        self.failure = Some(PrintedFailure {
            test: self.test.clone(),
            sections: self.sections.clone(),
            message: words.lines().map(str::to_owned).collect(),
            lines: Some(self.line_number..=self.line_number),
        });
    }

    pub(super) fn count_as_failed(&mut self, test: Option<String>) {
        let failed = &mut self.tally.failed;
        if let Some(test) = test
            && failed.len() < MAX_FAILED
            && !failed.contains(&test)
        {
            failed.push(test);
        }
    }

    /// Returns false if no heading is open, or if it has gone on too long to be one.
    pub(super) fn add_to_heading(&mut self, line: &str) -> bool {
        self.heading.take_if(|lines| lines.len() == MAX_HEADING_LINES);
        let Some(lines) = &mut self.heading else { return false };
        lines.push(line.to_owned());
        true
    }
}

/// The number before `word` in a line such as `3 | 1 passed | 2 failed`.
pub(super) fn number_before(line: &str, word: &str) -> Option<u64> {
    line[..line.find(word)?].trim_end().rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether the line is a rule across the console.
pub(super) fn is_rule(line: &str, sign: char) -> bool {
    const SHORTEST: usize = 60;
    line.len() >= SHORTEST && line.chars().all(|c| c == sign)
}

#[cfg(test)]
impl Transcript {
    pub(super) fn of(read_line: ReadLine, output: &str) -> Self {
        let mut transcript = Self::default();
        for (number, line) in (1..).zip(output.lines()) {
            transcript.read(read_line, number, line);
        }
        transcript
    }
}
