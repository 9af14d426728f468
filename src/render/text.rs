//! What a reply says, apart from its markers.

use crate::investigate::Finding;
use crate::model::text::one_line;
use crate::model::{BreakpointId, Frame};
use std::ops::Range;

const INDENT: &str = "  ";

#[derive(Debug, Clone, Default)]
pub struct Text {
    /// Goes on the line of the state.
    pub headline: String,
    lines: Vec<TextLine>,
    pub is_timeout: bool,
    pub has_no_output: bool,
    /// What is wrong with the program, for the `diagnose` subcommand.
    pub finding: Option<Finding>,
    /// The frame that the finding points to.
    pub culprit: Option<Frame>,
    /// Those that a program which has ended has named as failed.
    pub failed_tests: Vec<String>,
    /// Whatever its exit code, a test has failed or was cut short, or none ran.
    pub are_tests_amiss: bool,
}

#[derive(Debug, Clone)]
pub struct TextLine {
    pub text: String,
    pub kind: LineKind,
    /// The part of `text` that names a tool to call.
    advice: Range<usize>,
}

/// What a line is about, where later code has to know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Plain,
    /// Says which debugger was taken.
    Debugger,
    /// Is of use only to one who can call tools.
    Advice,
    /// The line of source that the program is at.
    CurrentSource,
    NeverBound(BreakpointId),
    NeverHit,
}

impl TextLine {
    /// The line for a reader who cannot call tools, if anything of it is left.
    pub fn without_advice(&self) -> Option<String> {
        if self.kind == LineKind::Advice {
            return None;
        }
        let mut text = self.text.clone();
        text.replace_range(self.advice.clone(), "");
        Some(text)
    }
}

impl Text {
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), ..Self::default() }
    }

    /// A line that begins with our own words. Whatever else it holds cannot break out of it.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.line_of(LineKind::Plain, line);
    }

    pub fn line_of(&mut self, kind: LineKind, line: impl AsRef<str>) {
        self.lines.push(TextLine { text: one_line(line.as_ref()).into_owned(), kind, advice: 0..0 });
    }

    /// Adds `advice` and then `after` to the last line, which must read well without the advice too.
    pub fn advise(&mut self, advice: &str, after: &str) {
        let Some(line) = self.lines.last_mut() else { return };
        line.advice = line.text.len()..line.text.len() + advice.len();
        line.text += advice;
        line.text += after;
    }

    /// Text from the program, its source or the debugger. It is indented, so that it cannot pass for a marker.
    pub fn quote(&mut self, quoted: impl AsRef<str>) {
        let quoted = quoted.as_ref();
        for line in quoted.strip_suffix('\n').unwrap_or(quoted).split('\n') {
            self.quote_line(line);
        }
    }

    /// Quotes on one line, with any line breaks escaped.
    pub fn quote_line(&mut self, line: impl AsRef<str>) {
        self.quote_of(LineKind::Plain, line);
    }

    pub fn quote_of(&mut self, kind: LineKind, line: impl AsRef<str>) {
        self.line_of(kind, format!("{INDENT}{}", line.as_ref()));
    }

    /// Quotes as many lines as fit in `room` bytes, and returns how many did not.
    pub fn quote_within(&mut self, lines: impl IntoIterator<Item = String>, room: usize) -> usize {
        let mut lines = lines.into_iter();
        let mut used = 0;
        for line in lines.by_ref() {
            used += Self::quoted_size(&line);
            if used > room {
                return 1 + lines.count();
            }
            self.quote_line(line);
        }
        0
    }

    /// The bytes that `line` takes once it is quoted.
    pub fn quoted_size(line: &str) -> usize {
        INDENT.len() + line.len() + 1
    }

    /// Puts the lines of `earlier` before these.
    pub fn prepend(&mut self, earlier: Self) {
        self.lines.splice(0..0, earlier.lines);
    }

    pub fn append(&mut self, later: Self) {
        self.lines.extend(later.lines);
    }

    pub fn has(&self, kind: LineKind) -> bool {
        self.lines.iter().any(|line| line.kind == kind)
    }

    pub fn remove(&mut self, kind: LineKind) {
        self.lines.retain(|line| line.kind != kind);
    }

    pub fn keep_advice(&mut self, is_useful: impl Fn(&str) -> bool) {
        self.lines.retain(|line| line.kind != LineKind::Advice || is_useful(&line.text));
    }

    pub fn size(&self) -> usize {
        self.headline.len() + self.lines.iter().map(|line| line.text.len() + 1).sum::<usize>()
    }

    pub fn lines(&self) -> &[TextLine] {
        &self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_is_left_out_by_its_place_and_not_by_its_words() {
        let mut text = Text::default();
        text.line("stdout (2 left out");
        text.advise(": debug_get_program_output", "):");
        text.line_of(LineKind::Advice, "pass debugger_id=1");
        text.quote("debugger_id=7: debug_get_variables");
        assert_eq!(text.lines()[0].text, "stdout (2 left out: debug_get_program_output):");
        let for_people: Vec<String> = text.lines().iter().filter_map(TextLine::without_advice).collect();
        assert_eq!(for_people, ["stdout (2 left out):", "  debugger_id=7: debug_get_variables"]);
    }
}
