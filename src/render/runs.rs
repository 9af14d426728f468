//! What the whole-run tools found: traces, histories, comparisons and profiles.

use super::advice::LOG_FROM;
use super::places::Places;
use super::text::Text;
use super::words::count;
use super::{frames, listing};
use crate::instance::{Row, Rows};
use crate::investigate::compare::Comparison;
use crate::investigate::history::{History, Write};
use crate::investigate::sample::Profile;
use crate::investigate::stack::Entry;
use crate::model::text::clip;

fn row(row: &Row, with_thread: bool) -> String {
    let thread = if with_thread { format!("{} | ", row.thread) } else { String::new() };
    clip(&format!("{} | {thread}{}", row.hit, row.values.join(" | ")), 300).into_owned()
}

/// How many of `lines` fit in `room` bytes.
fn fitting<'a>(lines: impl Iterator<Item = &'a String>, room: usize) -> usize {
    let mut size = 0;
    let mut taken = 0;
    for line in lines {
        size += line.len();
        if size > room {
            break;
        }
        taken += 1;
    }
    taken
}

pub fn trace(location: &str, expressions: &[String], rows: &Rows) -> Text {
    let mut text = Text::default();
    text.line(format!("trace of {location}: {}", count(rows.count, "hit")));
    if rows.count == 0 {
        return text;
    }
    let with_thread = rows.has_several_threads;
    text.quote_line(format!("hit | {}{}", if with_thread { "thread | " } else { "" }, expressions.join(" | ")));
    let lines: Vec<String> = rows.first.iter().chain(&rows.last).map(|each| row(each, with_thread)).collect();
    let is_whole = lines.len() as u64 == rows.count && fitting(lines.iter(), 1200) == lines.len();
    let head = if is_whole { lines.len() } else { fitting(lines.iter().take(5), 400) };
    let tail = fitting(lines[head..].iter().rev().take(8), 800);
    let hidden = rows.count - (head + tail) as u64;
    for line in &lines[..head] {
        text.quote_line(line);
    }
    if hidden > 0 {
        text.quote_line(format!("...{}: {}", count(hidden, "row"), LOG_FROM.with(rows.first_log_line + head as u64)));
    }
    for line in &lines[lines.len() - tail..] {
        text.quote_line(line);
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

fn history_headline(expression: &str, history: &History) -> String {
    let writes = &history.writes;
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let mut changes = count(writes.total, "change");
    if writes.total > writes.last.len() as u64 {
        changes = format!("the last {} of {changes}", writes.last.len());
    }
    if !history.is_complete {
        format!("{subject}: the second run was stopped before it got here; {changes} so far, which may not be the last")
    } else if writes.total == 0 {
        format!("{subject} was not changed by the program's own code after main began")
    } else {
        format!("{subject}: {changes}, oldest first")
    }
}

pub fn history(expression: &str, history: &History) -> Text {
    let mut text = Text::new(history_headline(expression, history));
    let mut places = Places::default();
    let same_code = |a: &Write, b: &Write| a.thread == b.thread && a.through == b.through && a.frames == b.frames;
    let writes: Vec<Write> = history.writes.last.iter().cloned().collect();
    for run in writes.chunk_by(same_code) {
        let first = &run[0];
        let last = &run[run.len() - 1];
        let mut callers = Vec::from_iter(last.through.clone());
        for entry in &last.frames {
            if let Entry::Frame(frame, arguments) = entry {
                callers.push(places.call(frame, arguments));
            }
        }
        let times = if run.len() > 1 { format!(" in {} writes", run.len()) } else { String::new() };
        let callers = callers.join(", from ");
        text.quote_line(format!("{} (was {}){times}, thread {}: {callers}", last.new, first.old, last.thread));
    }
    text.line("note: the program ran a second time for this, side effects included; the paused one is untouched");
    text
}

pub fn comparison(expressions: &[String], comparison: &Comparison) -> Text {
    let agreed = count(comparison.equal, "hit");
    let mut text = Text::new(match &comparison.next {
        None => format!("no difference in the first {agreed}; time ran out or it was interrupted"),
        Some([Err(first), Err(second)]) if first == second && comparison.equal == 0 => {
            format!("neither run reached the location; both {first}")
        }
        Some([Err(first), Err(second)]) if first == second => format!("no difference in {agreed}; both runs {first}"),
        Some([Err(_), Err(_)]) => format!("the values agree in all {agreed}, and the runs end differently"),
        Some(_) => format!("the runs differ at hit {}", comparison.equal + 1),
    });
    let differing = comparison.next.as_ref().filter(|[first, second]| first != second);
    if comparison.equal > 0 || differing.is_some() {
        text.quote_line(format!("hit | {}", expressions.join(" | ")));
    }
    for equal in &comparison.before {
        text.quote_line(row(equal, false));
    }
    for (name, next) in ["first", "other"].into_iter().zip(differing.into_iter().flatten()) {
        text.line(format!("{name} run: {}", next.as_ref().map_or_else(Clone::clone, |next| row(next, false))));
    }
    text
}

pub fn profile(profile: &Profile, room: usize) -> Text {
    let samples = count(profile.samples, "sample");
    let mut text = if profile.places.is_empty() {
        Text::new(format!("no deadlock; in {samples} every thread was waiting"))
    } else {
        Text::new(format!("busy; where it ran in {samples}:"))
    };
    let mut places = Places::default();
    for (frame, callee, samples) in profile.places.iter().take(5) {
        let mut line = format!("{samples} x {}", places.function(frame));
        if let Some(callee) = callee {
            line += &format!(", calling {callee}");
        }
        text.quote_line(line);
    }
    if let Some((function, changed, same)) = &profile.variables {
        if !changed.is_empty() {
            text.line(format!("changing in {function}:"));
            text.quote_within(changed.iter().map(frames::change), 400);
        }
        if !same.is_empty() {
            text.line(format!("the same at every sample in {function}:"));
            text.quote_within(same.iter().filter_map(frames::name_and_value), 300);
        }
    }
    if !profile.blocked.is_empty() {
        text.line("waiting:");
        listing::thread_groups(&mut text, &profile.blocked, None, room.min(700));
    }
    text
}
