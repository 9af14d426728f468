//! Which of many runs is the odd one, by what it has printed and how it has exited.

use super::surveys::coverage::LineGroup;
use super::surveys::partings::LinesOfFunction;
use crate::instance::Status;
use crate::model::{Exit, Place, Stream};
use std::collections::HashSet;

/// If this many runs all differ, none is the usual one.
const MAX_UNLIKE: usize = 6;
const SHOWN_LINES: usize = 4;
/// The usual runs whose lines are noted.
const COVERED_RUNS: usize = 3;

#[derive(Clone, PartialEq, Eq)]
pub struct RunResult {
    exit: Exit,
    streams: [Vec<String>; 2],
}

#[derive(Default)]
pub struct ResultTally {
    /// Until one has come twice: all so far, with the numbers of their runs.
    unlike: Vec<(RunResult, u64)>,
    usual: Option<RunResult>,
    pub usual_runs: u64,
    usual_lines: HashSet<Place>,
    covered_runs: usize,
}

pub enum Likeness {
    Usual,
    /// It is too early to say.
    Unsettled,
    Odd(Box<ResultDifference>),
}

pub struct StreamDifference {
    pub stream: Stream,
    /// Of the first that differs, from 1.
    pub line: usize,
    /// The usual run's and the odd one's, each with how many more there are.
    pub lines: [(Vec<String>, usize); 2],
}

pub struct ResultDifference {
    /// The usual run's and the odd one's.
    pub exits: [Exit; 2],
    pub streams: Vec<StreamDifference>,
    /// No two runs were alike, so the one before stands for the usual.
    pub has_no_usual: bool,
}

impl RunResult {
    /// `None` unless it has exited by itself.
    pub fn of(status: &Status) -> Option<Self> {
        let exit = status.exit().filter(|exit| matches!(exit, Exit::Code(_)))?.clone();
        status.family.drain();
        let output = status.family.output.lock();
        let lines = |stream| output.lines(Some(stream), 1).map(|line| line.text.to_string()).collect();
        Some(Self { exit, streams: [Stream::Stdout, Stream::Stderr].map(lines) })
    }

    fn against(&self, usual: &Self, has_no_usual: bool) -> Box<ResultDifference> {
        let mut streams = Vec::new();
        for (index, stream) in [Stream::Stdout, Stream::Stderr].into_iter().enumerate() {
            let both = [&usual.streams[index], &self.streams[index]];
            if both[0] == both[1] {
                continue;
            }
            let head = both[0].iter().zip(both[1]).take_while(|(one, other)| one == other).count();
            let ends = both[0][head..].iter().rev().zip(both[1][head..].iter().rev());
            let tail = ends.take_while(|(one, other)| one == other).count();
            let differing = both.map(|all| &all[head..all.len() - tail]);
            let lines = differing
                .map(|all| (all.iter().take(SHOWN_LINES).cloned().collect(), all.len().saturating_sub(SHOWN_LINES)));
            streams.push(StreamDifference { stream, line: head + 1, lines });
        }
        Box::new(ResultDifference { exits: [usual.exit.clone(), self.exit.clone()], streams, has_no_usual })
    }
}

impl ResultTally {
    /// The usual result is the first that comes twice.
    pub fn judge(&mut self, result: RunResult, run: u64) -> Likeness {
        if self.usual.is_none() && self.unlike.iter().any(|(earlier, _)| *earlier == result) {
            self.unlike.retain(|(earlier, _)| *earlier != result);
            (self.usual, self.usual_runs) = (Some(result.clone()), 1);
        }
        match (&self.usual, self.unlike.last()) {
            (Some(usual), _) if *usual == result => {
                self.usual_runs += 1;
                Likeness::Usual
            }
            (Some(usual), _) => Likeness::Odd(result.against(usual, false)),
            (None, Some((last, _))) if self.unlike.len() + 1 == MAX_UNLIKE => Likeness::Odd(result.against(last, true)),
            (None, _) => {
                self.unlike.push((result, run));
                Likeness::Unsettled
            }
        }
    }

    /// A run that was over before it could be known for odd, with its number.
    pub fn earlier_odd_one(&self) -> Option<(u64, Box<ResultDifference>)> {
        match (&self.usual, &self.unlike[..]) {
            (Some(usual), [(odd, run), ..]) => Some((*run, odd.against(usual, false))),
            (None, [.., (before, _), (last, run)]) => Some((*run, last.against(before, true))),
            _ => None,
        }
    }

    pub fn is_odd(&self, result: &RunResult) -> bool {
        self.usual.as_ref().is_some_and(|usual| usual != result)
    }

    pub fn wants_lines(&self) -> bool {
        self.covered_runs < COVERED_RUNS
    }

    pub fn add_usual_lines(&mut self, lines: Option<Vec<LineGroup>>) {
        self.covered_runs = if lines.is_some() { self.covered_runs + 1 } else { COVERED_RUNS };
        self.usual_lines.extend(lines.into_iter().flatten().map(|line| line.place));
    }

    /// `None` if no usual run's lines are known.
    pub fn unusual_lines(&self, mut lines: Vec<LineGroup>) -> Option<Vec<LinesOfFunction>> {
        lines.retain(|line| !self.usual_lines.contains(&line.place));
        let of_function = |same: &[LineGroup]| LinesOfFunction {
            function: same[0].function.clone(),
            place: same[0].place.clone(),
            lines: same.iter().map(|line| line.place.line).collect(),
            is_whole: false,
        };
        let functions = lines.chunk_by(|one, next| one.function == next.function && one.place.file == next.place.file);
        (!self.usual_lines.is_empty()).then(|| functions.map(of_function).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(outputs: &str) -> String {
        let mut tally = ResultTally::default();
        let verdict = |(run, output): (u64, char)| match tally
            .judge(RunResult { exit: Exit::Code(0), streams: [vec![output.into()], Vec::new()] }, run)
        {
            Likeness::Usual => '=',
            Likeness::Unsettled => '?',
            Likeness::Odd(difference) if difference.has_no_usual => '*',
            Likeness::Odd(_) => '!',
        };
        (1..).zip(outputs.chars()).map(verdict).collect()
    }

    #[test]
    fn the_usual_result_need_not_be_the_first() {
        assert_eq!(verdicts("aaab"), "?==!");
        assert_eq!(verdicts("baaab"), "??==!");
        assert_eq!(verdicts("abcdef"), "?????*");
    }
}
