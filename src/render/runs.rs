//! What the whole-run tools found: traces, histories, comparisons and profiles.

use super::places::Places;
use super::{Text, listing, stop};
use crate::instance::{Row, Rows};
use crate::investigate::compare::Comparison;
use crate::investigate::history::{History, Write};
use crate::investigate::sample::Profile;
use crate::investigate::stack::Entry;
use crate::model::*;

fn row(row: &Row, with_thread: bool) -> String {
    let thread = if with_thread { format!("{} | ", row.thread) } else { String::new() };
    text::clip(&format!("{} | {thread}{}", row.hit, row.values.join(" | ")), 300).into_owned()
}

pub fn trace(location: &str, expressions: &[String], rows: &Rows) -> Text {
    let mut text = Text::default();
    text.line(format!("trace of {location}: {}", text::count(rows.count, "hit")));
    if rows.count == 0 {
        return text;
    }
    let with_thread = rows.has_several_threads;
    text.quote(text::one_line(&format!(
        "hit | {}{}",
        if with_thread { "thread | " } else { "" },
        expressions.join(" | ")
    )));
    let lines: Vec<(u64, String)> =
        rows.first.iter().chain(&rows.last).map(|each| (each.hit, row(each, with_thread))).collect();
    let fitting = |lines: &mut dyn Iterator<Item = &(u64, String)>, room: usize| {
        lines
            .scan(0, |size, (_, line)| Some(*size + line.len()).inspect(|sum| *size = *sum))
            .take_while(|size| *size <= room)
            .count()
    };
    let is_whole = lines.len() as u64 == rows.count && fitting(&mut lines.iter(), 1200) == lines.len();
    let head = if is_whole { lines.len() } else { fitting(&mut lines.iter().take(5), 400) };
    let tail = fitting(&mut lines[head..].iter().rev().take(8), 800);
    lines[..head].iter().for_each(|(_, line)| text.quote(text::one_line(line)));
    let hidden = rows.count - (head + tail) as u64;
    if hidden > 0 {
        text.quote(format!(
            "...{}: debug_get_program_output(stream=\"log\", start={})",
            text::count(hidden, "row"),
            rows.first_log_line + head as u64
        ));
    }
    lines[lines.len() - tail..].iter().for_each(|(_, line)| text.quote(text::one_line(line)));
    let range = |(name, range): (&String, &Option<[(f64, String); 2]>)| {
        range.as_ref().map(|[least, greatest]| format!("{name} from {} to {}", least.1, greatest.1))
    };
    let ranges: Vec<_> = expressions.iter().zip(&rows.ranges).filter_map(range).collect();
    if hidden > 0 && !ranges.is_empty() {
        text.line(format!("ranges: {}", ranges.join(", ")));
    }
    text
}

pub fn history(expression: &str, history: &History) -> Text {
    let writes = &history.writes;
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let which = if writes.total > writes.last.len() as u64 {
        format!("the last {} of ", writes.last.len())
    } else {
        String::new()
    };
    let mut text = Text::new(match (history.is_complete, writes.total) {
        (true, 0) => format!("{subject} was not changed by the program's own code after main began"),
        (true, total) => format!("{subject}: {which}{}, oldest first", text::count(total, "change")),
        (false, total) => format!(
            "{subject}: the second run was stopped before it got here; {which}{} so far, which may not be the last",
            text::count(total, "change")
        ),
    });
    let mut places = Places::default();
    let same_code = |a: &Write, b: &Write| (a.thread, &a.through, &a.frames) == (b.thread, &b.through, &b.frames);
    let writes: Vec<Write> = writes.last.iter().cloned().collect();
    for run in writes.chunk_by(same_code) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let call = |entry: &Entry| {
            if let Entry::Frame(frame, arguments) = entry { places.call(frame, arguments) } else { String::new() }
        };
        let callers: Vec<String> = last.through.iter().cloned().chain(last.frames.iter().map(call)).collect();
        let times = if run.len() > 1 { format!(" in {} writes", run.len()) } else { String::new() };
        text.quote(text::one_line(&format!(
            "{} (was {}){times}, thread {}: {}",
            last.new,
            first.old,
            last.thread,
            callers.join(", from ")
        )));
    }
    text.line("note: the program ran a second time for this, side effects included; the paused one is untouched");
    text
}

pub fn comparison(expressions: &[String], comparison: &Comparison) -> Text {
    let agreed = text::count(comparison.equal, "hit");
    let mut text = Text::new(match &comparison.next {
        None => format!("no difference in the first {agreed}; time ran out or it was interrupted"),
        Some([Err(first), Err(second)]) if first == second && comparison.equal == 0 => {
            format!("neither run reached the location; both {first}")
        }
        Some([Err(first), Err(second)]) if first == second => format!("no difference in {agreed}; both runs {first}"),
        Some([Err(_), Err(_)]) => format!("the values agree in all {agreed}, and the runs end differently"),
        Some(_) => format!("the runs differ at hit {}", comparison.equal + 1),
    });
    let differing = comparison.next.iter().filter(|[first, second]| first != second).flatten();
    if comparison.equal > 0 || differing.clone().next().is_some() {
        text.quote(text::one_line(&format!("hit | {}", expressions.join(" | "))));
    }
    comparison.before.iter().for_each(|equal| text.quote(text::one_line(&row(equal, false))));
    for (name, next) in ["first", "other"].into_iter().zip(differing) {
        text.line(format!("{name} run: {}", next.as_ref().map_or_else(Clone::clone, |next| row(next, false))));
    }
    text
}

pub fn profile(profile: &Profile, room: usize) -> Text {
    let mut places = Places::default();
    let mut text = Text::new(match profile.places.is_empty() {
        true => format!("no deadlock; in {} every thread was waiting", text::count(profile.samples, "sample")),
        false => format!("busy; where it ran in {}:", text::count(profile.samples, "sample")),
    });
    for (frame, callee, count) in profile.places.iter().take(5) {
        let callee = callee.as_ref().map(|callee| format!(", calling {callee}"));
        text.quote(text::one_line(&format!("{count} x {}{}", places.function(frame), callee.unwrap_or_default())));
    }
    if let Some((function, changed, same)) = &profile.variables {
        if !changed.is_empty() {
            text.line(format!("changing in {function}:"));
            text.quote_within(changed.iter().map(stop::change), 400);
        }
        if !same.is_empty() {
            text.line(format!("the same at every sample in {function}:"));
            text.quote_within(
                same.iter().filter_map(|variable| Some(format!("{} = {}", variable.name, variable.value.as_ref()?))),
                300,
            );
        }
    }
    if !profile.blocked.is_empty() {
        text.line("waiting:");
        listing::thread_groups(&mut text, &profile.blocked, None, room.min(700));
    }
    text
}
