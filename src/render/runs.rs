//! What the whole-run tools found: traces, comparisons and profiles.

use super::activity::tally;
use super::advice::ToolName::Interrupt;
use super::advice::{GO_TO_HIT, LOG_FROM, text_argument};
use super::places::Places;
use super::text::{LineKind, Text};
use super::words::{count, join};
use super::{calls, frames, listing};
use crate::investigate::compare::{Comparison, Next, RunEnd};
use crate::investigate::profile::{AwaitedCondition, BusyPlace, Idleness, Profile, SampledVariables};
use crate::investigate::standstill::WayOut;
use crate::investigate::surveys::hits::HitsEnd;
use crate::model::text::clip;
use crate::monitors::breakpoints::{Row, Rows};

/// What a row counts for when rows are chosen. One that is shown gets more if there is room.
const USUAL_ROW: usize = 300;
/// A longer one is spelt out only in the first row.
const BRIEF_ERROR: usize = 40;

fn row(row: &Row, with_thread: bool) -> String {
    let thread = if with_thread { format!("{} | ", row.thread) } else { String::new() };
    format!("{} | {thread}{}", row.hit, row.values.join(" | "))
}

/// The length to which the longest `lines` must be cut, so that all fit in `room` bytes.
fn fair_length<'a>(lines: impl Iterator<Item = &'a String>, mut room: usize) -> usize {
    let mut lengths: Vec<usize> = lines.map(String::len).collect();
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

/// How many of `lines` fit in `room` bytes.
fn fitting<'a>(lines: impl Iterator<Item = &'a String>, room: usize) -> usize {
    let mut size = 0;
    let mut taken = 0;
    for line in lines {
        size += line.len().min(USUAL_ROW);
        if size > room {
            break;
        }
        taken += 1;
    }
    taken
}

pub fn trace(location: &str, expressions: &[String], rows: &Rows, room: usize) -> Text {
    let mut text = Text::default();
    text.line(format!("trace of {location}: {}", count(rows.count, "hit")));
    if rows.count == 0 {
        return text;
    }
    let with_thread = rows.has_several_threads;
    text.quote_line(format!("hit | {}{}", if with_thread { "thread | " } else { "" }, expressions.join(" | ")));
    let mut kept: Vec<Row> = rows.first.iter().chain(&rows.last).cloned().collect();
    if let Some((first, later)) = kept.split_first_mut() {
        for (cell, above) in later.iter_mut().flat_map(|row| row.values.iter_mut().zip(&first.values)) {
            if cell == above && cell.starts_with('<') && cell.ends_with('>') && cell.len() > BRIEF_ERROR {
                *cell = format!("<as at hit {}>", first.hit);
            }
        }
    }
    let lines: Vec<String> = kept.iter().map(|each| row(each, with_thread)).collect();
    let is_whole = lines.len() as u64 == rows.count && fitting(lines.iter(), 1200) == lines.len();
    let head = if is_whole { lines.len() } else { fitting(lines.iter().take(5), 400) };
    let tail = fitting(lines[head..].iter().rev().take(8), 800);
    let hidden = rows.count - (head + tail) as u64;
    let longest = fair_length(lines[..head].iter().chain(&lines[lines.len() - tail..]), room);
    for line in &lines[..head] {
        text.quote_line(clip(line, longest));
    }
    if hidden > 0 {
        let layout = if with_thread { "" } else { " has them, with the thread after the hit" };
        text.quote_line(format!(
            "...{}: {}{layout}",
            count(hidden, "row"),
            LOG_FROM.with(rows.first_log_line + head as u64)
        ));
    }
    for line in &lines[lines.len() - tail..] {
        text.quote_line(clip(line, longest));
    }
    let mut ranges = Vec::new();
    for (name, range) in expressions.iter().zip(&rows.ranges) {
        if let Some([(_, least), (_, greatest)]) = range {
            ranges.push(format!("{name} from {least} to {greatest}"));
        }
    }
    if hidden > 0 && !ranges.is_empty() {
        text.line(format!("ranges: {}", ranges.join(", ")));
    }
    text
}

/// For the table of a recording, whose rows have the numbers of their passes.
pub fn end_of_hits(text: &mut Text, location: &str, rows: &Rows, end: &HitsEnd) {
    match end {
        HitsEnd::Survey(extent) => calls::extent(text, extent),
        HitsEnd::Until(hit) => text.line(format!("`until` holds at hit {hit}")),
        HitsEnd::MaxHits => text.line("max_hits reached"),
    }
    if let Some(last) = rows.last.back().or(rows.first.last()) {
        text.line_of(
            LineKind::Advice,
            format!("{} stops at the last", GO_TO_HIT.with_each(&[&text_argument(location), &last.hit])),
        );
    }
}

pub(super) fn run_end(end: &RunEnd) -> String {
    let (problem, function, place) = match end {
        RunEnd::Exited(exit) => return exit.to_string(),
        RunEnd::Stopped { problem, function, place } => (problem, function, place),
    };
    let mut words = match problem {
        Some(problem) => format!("{problem} in {function}"),
        None => format!("stopped in {function}"),
    };
    if let Some(place) = place {
        words += &format!(" at {}:{}", place.file.display(), place.line);
    }
    words
}

fn comparison_headline(comparison: &Comparison) -> String {
    let agreed = count(comparison.equal, "hit");
    match &comparison.next {
        None => format!("no difference in the first {agreed}; time ran out or it was interrupted"),
        Some([Next::End(first), Next::End(other)]) if first != other => {
            format!("the values agree in all {agreed}, and the runs end differently")
        }
        Some([Next::End(end), Next::End(_)]) if comparison.equal == 0 => {
            format!("neither run reached the location; both {}", run_end(end))
        }
        Some([Next::End(end), Next::End(_)]) => format!("no difference in {agreed}; both runs {}", run_end(end)),
        Some(_) => format!("the runs differ at hit {}", comparison.equal + 1),
    }
}

pub fn comparison(expressions: &[String], comparison: &Comparison, room: usize) -> Text {
    let mut text = Text::new(comparison_headline(comparison));
    let differing = comparison.next.as_ref().filter(|[first, other]| first != other);
    if comparison.equal > 0 || differing.is_some() {
        text.quote_line(format!("hit | {}", expressions.join(" | ")));
    }
    for equal in &comparison.before {
        text.quote_line(clip(&row(equal, false), USUAL_ROW));
    }
    if let Some([first, other]) = differing {
        let words = |next: &Next| match next {
            Next::Hit(hit) => clip(&row(hit, false), room / 3).into_owned(),
            Next::End(end) => run_end(end),
        };
        text.line(format!("first run: {}", words(first)));
        text.line(format!("other run: {}", words(other)));
    }
    text
}

pub fn profile(profile: &Profile, room: usize) -> Text {
    let samples = count(profile.samples, "sample");
    let mut text = if profile.places.is_empty() {
        Text::new(format!("in {samples} every thread was waiting"))
    } else {
        Text::new(format!("busy; where it ran in {samples}:"))
    };
    let mut places = Places::default();
    for (rank, BusyPlace { frame, callee, text: statement, caller, samples }) in
        profile.places.iter().take(5).enumerate()
    {
        let mut line = format!("{samples} x {}", places.function(frame));
        if let Some(callee) = callee {
            line += &format!(", calling {callee}");
        }
        if rank == 0
            && let Some(caller) = caller
        {
            line += &format!(", from {}", places.function(caller));
        }
        if rank < 2 && statement.is_some() {
            line += &format!(" | {}", super::calls::source(statement.as_deref()));
        }
        text.quote_line(line);
    }
    if let Some(common) = &profile.common_call
        && let Some(place) = &common.place
        && profile.places.first().is_some_and(|first| first.frame.function != common.function)
    {
        text.line(format!("all were under {}, the first at {}", common.name(), places.place(place)));
    }
    if let Some(SampledVariables { function, changed, same }) = &profile.variables {
        if !changed.is_empty() {
            text.line(format!("changing in {function}:"));
            text.quote_within(changed.iter().map(frames::change), 400);
        }
        if !same.is_empty() {
            text.line(format!("the same at every sample in {function}:"));
            text.quote_within(same.iter().filter_map(frames::name_and_value), 300);
        }
    }
    if let Some(Idleness { waits, way_out }) = &profile.idle {
        match way_out {
            Some(way_out @ WayOut::Handlers(_)) => text.headline += &format!("; it seems stuck, and {way_out}"),
            Some(way_out) => text.headline += &format!("; whether it is stuck is unknown, since {way_out}"),
            None => {}
        }
        if profile.blocked.is_empty() {
            text.line(format!("waiting: {}; it was not stopped, and {Interrupt} shows where", tally(waits)));
        }
    }
    if !profile.blocked.is_empty() {
        text.line("waiting:");
        listing::thread_groups(&mut text, &profile.blocked, None, room.min(700));
        for AwaitedCondition { place, text: statement, values } in &profile.conditions {
            let values = join(values.iter().map(|(name, value)| format!("{name} = {value}")), ", ");
            let now = if values.is_empty() { values } else { format!("  now {values}") };
            text.quote_line(format!("{} | {}{now}", places.place(place), clip(statement, 200)));
        }
    }
    text
}
