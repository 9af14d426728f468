//! What a call did: the calls inside it, the lines that it ran, and the code that ran at all.

use super::advice::{CALL_BY_NUMBER, CALLS_OF, GO_TO_HIT, LINES_OF_CALL, text_argument};
use super::frames;
use super::places::{Places, ShortNames};
use super::testing;
use super::text::{LineKind, Text};
use super::words::{count, join, number_ranges};
use crate::frameworks;
use crate::investigate::call_tree::{CallTree, Oddity, ShownCall, TreeRow};
use crate::investigate::line_path::{LinePath, PathRow, PathStretch};
use crate::investigate::surveys::Extent;
use crate::investigate::surveys::coverage::{CalledFunction, Coverage, LineGroup, RareBranch};
use crate::model::text::clip;
use crate::model::{CallOutcome, Shown, Variable};

const SOURCE_BYTES: usize = 90;
const RESULT_BYTES: usize = 60;
const FOLDED_NAMES: usize = 4;

pub fn extent(text: &mut Text, extent: &Extent) {
    match extent {
        Extent::Whole => {}
        Extent::Cut => {
            text.line("only the first part was followed, for lack of time or room; what came later is left out")
        }
        Extent::Unrecorded(why) => text.line(format!("this ends with the recording, before the run does: {why}")),
    }
}

pub fn source(line: Option<&str>) -> String {
    let line = line.unwrap_or_default().trim();
    // Blanks before a comment only align it.
    let tight = line.split_once("  //").map(|(code, comment)| format!("{} //{comment}", code.trim_end()));
    clip(tight.as_deref().unwrap_or(line), SOURCE_BYTES).into_owned()
}

/// `spelt_out` has the pointers whose targets earlier rows have shown.
fn arguments(arguments: Option<&[Variable]>, with_this: bool, spelt_out: &mut Vec<Shown>) -> String {
    let Some(arguments) = arguments else { return "...".into() };
    let mut listed: Vec<(&str, Shown)> = Vec::new();
    for Variable { name, value, .. } in arguments.iter().filter(|own| with_this || own.name != "this") {
        let Some(value) = value else { continue };
        match value.without_target() {
            Some(address) if spelt_out.contains(value) => listed.push((name, address)),
            _ => listed.push((name, value.clone())),
        }
    }
    let room = if with_this { 160 } else { 90 };
    loop {
        let words = join(listed.iter().map(|(name, value)| format!("{name}={value}")), ", ");
        // The objects give way, so that no number is lost.
        let objects = listed.iter_mut().filter_map(|(_, value)| Some((value.shortened()?, value)));
        match objects.max_by_key(|(_, value)| value.to_string().len()) {
            Some((shorter, value)) if words.len() > room => *value = shorter,
            _ => {
                spelt_out.extend(listed.into_iter().map(|(_, value)| value));
                return clip(&words, 2 * room).into_owned();
            }
        }
    }
}

pub fn outcome(outcome: &CallOutcome) -> String {
    match outcome {
        CallOutcome::Returned(None) => String::new(),
        CallOutcome::Returned(Some(value)) => format!(" -> {}", clip(value, RESULT_BYTES)),
        CallOutcome::Threw(None) => " threw".into(),
        CallOutcome::Threw(Some(exception)) => format!(" threw {}", clip(&testing::thrown(exception), 120)),
        CallOutcome::Jumped => " was left by a jump".into(),
        CallOutcome::Unfinished => " has not returned".into(),
    }
}

pub fn call(places: &mut Places, call: &ShownCall) -> String {
    call_in_tree(places, &ShortNames::default(), call, true, &mut Vec::new())
}

fn call_in_tree(
    places: &mut Places,
    names: &ShortNames,
    call: &ShownCall,
    with_this: bool,
    spelt_out: &mut Vec<Shown>,
) -> String {
    let number = call.number.map(|number| format!("#{number}")).unwrap_or_default();
    let listed = arguments(call.arguments.as_deref(), with_this, spelt_out);
    let mut ending = outcome(&call.outcome);
    // A large object that is returned again and again, as a stream is, begins alike each time.
    if let Some((start, _)) = ending.split_once("...(+")
        && let Some((head, _)) = start.split_once('{').filter(|(head, _)| !head.contains('"'))
    {
        let start = Shown::leaf(start);
        if spelt_out.contains(&start) {
            ending = format!("{head}{{...}}");
        }
        spelt_out.push(start);
    }
    let mut line = format!("{}{number}({listed}){ending}", names.of(&call.name));
    if let Some(place) = &call.place {
        line += &format!(" at {}", places.place(place));
    }
    if let Some(library) = &call.through {
        line += &format!(", by {}", clip(library, 60));
    }
    if call.hidden > 0 {
        line += &format!(" [+{}]", count(call.hidden, "call"));
    }
    match call.oddity {
        Some(Oddity::Path) => line + " <- a rare path",
        Some(Oddity::Result) => line + " <- a rare result",
        Some(Oddity::Threw) | None => line,
    }
}

fn folded(names: &ShortNames, counts: &[(String, u64)]) -> String {
    let mut listed =
        join(counts.iter().take(FOLDED_NAMES).map(|(name, calls)| format!("{} x{calls}", names.of(name))), ", ");
    if counts.len() > FOLDED_NAMES {
        listed += &format!(", and {}", count(counts.len() - FOLDED_NAMES, "other function"));
    }
    format!("...{listed}")
}

fn stop_at(call: &ShownCall) -> Option<String> {
    Some(GO_TO_HIT.with_each(&[&text_argument(&call.name), &call.number?]))
}

pub fn tree(function: &str, tree: &CallTree, reach: &Extent, room: usize) -> Text {
    let mut text = Text::default();
    let inside = count(tree.calls - tree.roots, "call");
    text.line(format!("{} of {function}, with {inside} of your functions inside:", count(tree.roots, "call")));
    let mut places = Places::default();
    let calls = tree.rows.iter().filter_map(|(_, row)| if let TreeRow::Call(call) = row { Some(call) } else { None });
    let names = ShortNames::among(calls.clone().map(|call| call.name.as_str()));
    let (mut lines, mut spelt_out) = (Vec::new(), Vec::new());
    for (depth, row) in &tree.rows {
        let words = match row {
            TreeRow::Call(shown) => call_in_tree(
                &mut places,
                &names,
                shown,
                *depth == 0 && !frameworks::is_body(&shown.name),
                &mut spelt_out,
            ),
            TreeRow::Folded(counts) => folded(&names, counts),
        };
        lines.push(format!("{}{words}", " ".repeat(*depth)));
    }
    let left_out = text.quote_within(lines, room.saturating_sub(500));
    if left_out > 0 {
        text.line(format!("{} did not fit", count(left_out, "more row")));
    }
    extent(&mut text, reach);
    if !tree.elsewhere.is_empty() {
        text.line(format!("meanwhile, other threads called {}", clip(&tree.elsewhere.join(", "), 200)));
    }
    if tree.has_inlined {
        text.line("the code is optimised, and calls that were inlined are not seen");
    }
    if let Some(example) =
        calls.max_by_key(|call| (call.oddity.is_some(), call.hidden, call.outcome != CallOutcome::Returned(None)))
    {
        let name = text_argument(&example.name);
        let advice = match example.number.zip(stop_at(example)) {
            Some((number, stop)) => {
                format!(
                    "deeper: {}, or with lines=true; {stop} stops there",
                    CALL_BY_NUMBER.with_each(&[&name, &number])
                )
            }
            None => format!("deeper, in a new run: {}, or with lines=true", CALLS_OF.with(name)),
        };
        text.line_of(LineKind::Advice, advice);
    }
    text
}

fn path_row(places: &mut Places, row: &PathRow, file: Option<&std::path::Path>) -> String {
    let mut line = match &row.stretch {
        PathStretch::Line { place, text } if Some(place.file.as_path()) == file => {
            format!("{} | {}", place.line, source(text.as_deref()))
        }
        PathStretch::Line { place, text } => format!("{} | {}", places.place(place), source(text.as_deref())),
        PathStretch::Folded { lines, least, greatest } => format!("...{lines} more, of lines {least}-{greatest}"),
    };
    if let Some(changes) = row.changes.as_ref().filter(|changes| !changes.is_empty()) {
        let each = changes.iter().map(|change| clip(&frames::change(change), 100).into_owned());
        line += &format!("  => {}", clip(&join(each, ", "), 220));
    }
    line
}

pub fn lines(path: &LinePath, reach: &Extent, room: usize) -> Text {
    let mut text = Text::default();
    let mut places = Places::default();
    text.line(format!("{} ran in this call, with what each changed:", count(path.lines, "line")));
    text.quote_line(call(&mut places, &path.call));
    let file = path.call.place.as_ref().map(|place| place.file.as_path());
    let rows: Vec<String> = path.rows.iter().map(|row| path_row(&mut places, row, file)).collect();
    let left_out = text.quote_within(rows, room.saturating_sub(text.size() + 400));
    if left_out > 0 {
        text.line(format!("{} did not fit", count(left_out, "more row")));
    }
    let unread = path.rows.iter().rev().skip(1).filter(|row| row.changes.is_none()).count();
    if unread > 0 {
        text.line(format!("the changes of {} were not read", count(unread, "row")));
    }
    extent(&mut text, reach);
    if path.is_optimised {
        text.line("the code is optimised: lines can be missing or out of order, and a change can show late");
    }
    if let Some(stop) = stop_at(&path.call) {
        text.line_of(LineKind::Advice, format!("{stop} stops at its start"));
    }
    text
}

/// `f at a.cpp:3-5 | source`
pub fn line_group(places: &mut Places, group: &LineGroup) -> String {
    let last = if group.last_line > group.place.line { format!("-{}", group.last_line) } else { String::new() };
    let text = group.text.as_deref().map(|text| format!(" | {}", source(Some(text)))).unwrap_or_default();
    format!("{} at {}{last}{text}", clip(&group.function, 80), places.place(&group.place))
}

pub fn coverage(coverage: &Coverage, reach: &Extent, room: usize) -> Text {
    let mut text = Text::default();
    let mut places = Places::default();
    let room = room.saturating_sub(500);
    text.line(format!(
        "{} ran, in {} of yours",
        count(coverage.lines, "line"),
        count(coverage.all_functions, "function")
    ));
    let mut left_out = coverage.all_rare - coverage.rare.len();
    if !coverage.rare.is_empty() {
        text.line("branches, the rarest first (taken, of the times that the code around them ran):");
        let row = |RareBranch { lines, runs, chances, is_part }: &RareBranch| {
            format!(
                "{runs} of {chances}: {}{}",
                if *is_part { "a part of " } else { "" },
                line_group(&mut places, lines)
            )
        };
        left_out += text.quote_within(coverage.rare.iter().map(row), room * 3 / 4);
    }
    if left_out > 0 {
        text.quote_line(format!("...{left_out} more"));
    }
    text.line("functions, the least called first:");
    let row = |CalledFunction { name, place, calls, lines }: &CalledFunction| {
        let place = place.as_ref().map(|place| format!(" at {}", places.place(place))).unwrap_or_default();
        format!("{calls} x {}{place}, lines {}", clip(name, 80), clip(&number_ranges(lines), 70))
    };
    let left_out =
        text.quote_within(coverage.functions.iter().map(row), room.saturating_sub(text.size()).min(room / 3));
    let left_out = left_out + coverage.all_functions - coverage.functions.len();
    if left_out > 0 {
        text.quote_line(format!("...{left_out} more"));
    }
    extent(&mut text, reach);
    if coverage.is_optimised {
        text.line("the code is optimised, so lines can be missing and counts can be off");
    }
    let advice = match (coverage.rare.first(), coverage.functions.first()) {
        (Some(rarest), _) if !rarest.is_part => {
            format!(
                "{} stops at the first",
                GO_TO_HIT.with_each(&[&text_argument(&Places::default().place(&rarest.lines.place)), &1])
            )
        }
        (_, Some(function)) => format!("deeper: {}", LINES_OF_CALL.with_each(&[&text_argument(&function.name), &1])),
        (_, None) => return text,
    };
    text.line_of(LineKind::Advice, advice);
    text
}
