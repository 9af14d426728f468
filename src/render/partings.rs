//! Where two runs part.

use super::advice::{LAUNCH_RECORDING, LINES_OF_CALL, text_argument};
use super::calls;
use super::places::{Places, ShortNames};
use super::runs::run_end;
use super::text::{LineKind, Text};
use super::words::{count, join, number_ranges};
use crate::frameworks;
use crate::investigate::compare::RunEnd;
use crate::investigate::surveys::Extent;
use crate::investigate::surveys::partings::{LinesOfFunction, Parting, PartingSide, PathComparison};
use crate::model::text::clip;

const ROW_BYTES: usize = 55;
const SLIGHT_LINES: usize = 4;
const RUNS: [&str; 2] = ["first", "other"];

fn side(places: &mut Places, name: &str, side: &PartingSide) -> String {
    let values = join(side.values.iter().map(|(name, value)| format!("{name} = {}", clip(value, 70))), ", ");
    let next = match &side.next {
        Some(next) if next.function == side.branch.function => {
            format!("{} | {}", next.place.line, calls::source(next.text.as_deref()))
        }
        Some(next) => calls::line_group(places, next),
        None => "unknown".into(),
    };
    format!("{name} run, call #{}: {values}{}then {next}", side.call, if values.is_empty() { "" } else { "; " })
}

fn parting(text: &mut Text, places: &mut Places, parting: &Parting) {
    let place = calls::line_group(places, &parting.sides[0].branch);
    text.line(match parting.alone {
        Some(run) if !parting.is_first => format!("a branch to code that only the {} run ran:", RUNS[run]),
        _ => "the first branch at which they part:".into(),
    });
    text.quote_line(place);
    for (name, own) in RUNS.iter().zip(&parting.sides) {
        text.quote_line(side(places, name, own));
    }
}

/// Functions that the other run has called too come first, with their lines. Of the rest, only names fit.
pub fn lines_of_functions(text: &mut Text, places: &mut Places, all: &[LinesOfFunction], room: usize) {
    let names = ShortNames::among(all.iter().map(|own| own.function.as_str()));
    let row = |LinesOfFunction { function, place, lines, .. }: &LinesOfFunction| {
        format!("{} at {}:{}", names.of(function), places.file(&place.file), clip(&number_ranges(lines), 40))
    };
    let (mut whole, mut partial): (Vec<_>, Vec<_>) = all.iter().partition(|own| own.is_whole);
    if all.len() * ROW_BYTES <= room {
        (whole, partial) = (Vec::new(), all.iter().collect());
    }
    let size = text.size();
    let mut left_out =
        text.quote_within(partial.into_iter().map(row), if whole.is_empty() { room } else { room * 3 / 5 });
    // A function of a line or two hides little.
    whole.sort_by_key(|own| own.lines.len() <= SLIGHT_LINES);
    let mut listed = String::new();
    for name in whole.into_iter().map(|own| names.of(&own.function)) {
        if text.size() - size + listed.len() + name.len() < room {
            listed += &format!("{}{name}", if listed.is_empty() { "only it called: " } else { ", " });
        } else {
            left_out += 1;
        }
    }
    if !listed.is_empty() {
        text.quote_line(listed);
    }
    if left_out > 0 {
        text.quote_line(format!("...{} more", count(left_out, "function")));
    }
}

fn short_end(end: &RunEnd) -> String {
    match end {
        RunEnd::Stopped { problem: Some(problem), function, .. } if frameworks::is_body(function) => {
            problem.to_string()
        }
        _ => run_end(end),
    }
}

fn headline(found: &PathComparison, ends: &[RunEnd; 2]) -> String {
    let is_cut = |end: &RunEnd| matches!(end, RunEnd::Stopped { problem: None, .. });
    let is_whole = found.extents.iter().all(|extent| *extent == Extent::Whole) && !ends.iter().any(is_cut);
    let verdict = match (found.partings.first(), &found.other_result) {
        (_, Some([call, _])) => {
            format!("{} is the first to end differently with the same arguments", clip(&call.name, 100))
        }
        (Some(first), _) => format!("the runs part in {}", clip(&first.sides[0].branch.function, 100)),
        _ if found.is_same_path && is_whole => "the runs take the same path, but for the lengths of loops".into(),
        _ => "no branch was found at which the runs part".into(),
    };
    if ends[0] == ends[1] {
        format!("{verdict}; both {}", run_end(&ends[0]))
    } else {
        format!("{verdict}; first run: {}; other run: {}", short_end(&ends[0]), short_end(&ends[1]))
    }
}

pub fn comparison(found: &PathComparison, ends: &[RunEnd; 2], room: usize) -> Text {
    let mut text = Text::new(headline(found, ends));
    let mut places = Places::default();
    for (name, call) in RUNS.iter().zip(found.other_result.iter().flatten()) {
        text.quote_line(format!("{name} run: {}", calls::call(&mut places, call)));
    }
    for each in &found.partings {
        if text.size() < room * 3 / 10 || found.only.iter().all(|only| only.len() * ROW_BYTES < room / 4) {
            parting(&mut text, &mut places, each);
        }
    }
    for (name, edited) in RUNS.iter().zip(&found.edited).filter(|(_, edited)| !edited.is_empty()) {
        text.line(format!("{} ran that only the {name} build's source has:", count(edited.len(), "line")));
        text.quote_within(edited.iter().map(|line| calls::line_group(&mut places, line)), room / 10);
    }
    for (index, only) in found.only.iter().enumerate().filter(|(_, only)| !only.is_empty()) {
        let lines: usize = only.iter().map(|own| own.lines.len()).sum();
        let order = if found.has_failed[index] && only.len() > 1 { ", the newest first" } else { "" };
        text.line(format!("{} ran only in the {} run{order}:", count(lines, "line"), RUNS[index]));
        let left = room.saturating_sub(text.size());
        let share = match (index, found.has_failed) {
            (0, [true, false]) => left * 7 / 8,
            (0, [false, true]) => left / 8,
            (0, _) => left / 2,
            _ => left,
        };
        lines_of_functions(&mut text, &mut places, only, share);
    }
    if let Some(extent) = found.extents.iter().find(|extent| **extent != Extent::Whole) {
        calls::extent(&mut text, extent);
    }
    match (found.is_optimised, found.is_of_two_builds) {
        (true, true) => text.line("the code is optimised, so only calls were compared, and none that was inlined"),
        (true, false) => text.line("the code is optimised, so a branch that became arithmetic is not seen"),
        _ => {}
    }
    let from_result = found.other_result.as_ref().and_then(|[call, _]| Some((&call.name, call.number?)));
    let from_branch = found.partings.first().map(|first| (&first.sides[0].branch.function, first.sides[0].call));
    if let Some((function, call)) = from_result.or(from_branch) {
        let deeper = LINES_OF_CALL.with_each(&[&text_argument(function), &call]);
        text.line_of(LineKind::Advice, format!("deeper: {LAUNCH_RECORDING} of the first run, then {deeper}"));
    }
    text
}
