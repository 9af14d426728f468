//! Who wrote a value, from a recording or from a second run.

use super::places::Places;
use super::text::Text;
use super::words::{CONFINED, count, join};
use crate::investigate::recorded_history::{HistoryReach, RecordedHistory};
use crate::investigate::second_run::History;
use crate::investigate::writes::{Write, Writer, WritingThread};
use crate::model::{Author, ConfinedRun, Variation};

pub fn of_this_run(expression: &str, history: &RecordedHistory) -> Text {
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let writes = count(history.writes.len(), if history.is_of_size { "change" } else { "write" });
    let writes = if history.is_of_size { format!("{writes} of size") } else { writes };
    let mut text = Text::new(match (history.reach, history.writes.is_empty()) {
        (HistoryReach::Unknown, true) => format!("{subject}: the search was stopped before it found a write"),
        (_, true) => format!("{subject} was not written in this run"),
        (HistoryReach::Start, _) => format!("{subject}: {writes} in this run, oldest first"),
        (HistoryReach::Enough, _) => format!("{subject}: the last {writes} of more in this run, oldest first"),
        (HistoryReach::Unknown, _) => {
            format!("{subject}: the last {writes} in this run, oldest first; the search for earlier ones was stopped")
        }
    });
    if history.is_of_size {
        list_sizes(&mut text, &history.writes);
    } else {
        list(&mut text, expression, &history.writes);
    }
    text
}

pub fn of_second_run(expression: &str, history: &History) -> Text {
    let mut text = Text::new(second_runs_headline(expression, history));
    list(&mut text, expression, &Vec::from(history.writes.last.clone()));
    text.line(format!("note: the program ran a second time for this, {CONFINED}; the paused one is untouched"));
    text
}

fn second_runs_headline(expression: &str, history: &History) -> String {
    let writes = &history.writes;
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let listed = writes.last.iter().filter(|write| write.is_change).count();
    let mut changes = count(writes.total, "change");
    if writes.has_gap {
        changes = format!("at least {changes}");
    }
    if writes.total > listed as u64 && listed > 0 {
        changes = format!("the last {listed} of {changes}");
    }
    let has_seen_none = writes.total == 0 && writes.has_gap;
    let mut headline = if !history.is_complete && has_seen_none {
        format!("{subject}: the second run was stopped before it got here")
    } else if !history.is_complete {
        format!("{subject}: the second run was stopped before it got here; {changes} so far, which may not be the last")
    } else if has_seen_none {
        format!("{subject}: the search back through a second run was stopped before it found a change")
    } else if writes.last.is_empty() && writes.has_gap {
        format!("{subject}: time ran out before the last of {changes} in a second run were found")
    } else if writes.total == 0 {
        format!("{subject} was not changed by the program's own code after main began, in a second run")
    } else {
        format!("{subject}: {changes} in a second run, oldest first")
    };
    if let Some(used) = what_may_differ(&history.second_run) {
        headline += &format!(". This run's may differ, since that one used {used}");
    }
    headline
}

pub fn what_may_differ(run: &ConfinedRun) -> Option<String> {
    let mut used: Vec<String> = run.used.iter().map(|own| variation(*own).to_owned()).collect();
    if !run.changed_files.is_empty() {
        let names = run.changed_files.iter().filter_map(|path| path.file_name()).map(|name| name.to_string_lossy());
        used.push(format!("files that may have changed since this run began, such as {}", join(names, ", ")));
    }
    if used.is_empty() { None } else { Some(used.join(", ")) }
}

fn variation(variation: Variation) -> &'static str {
    match variation {
        Variation::Threads => "threads",
        Variation::Clock => "the clock",
        Variation::Randomness => "randomness",
        Variation::Processes => "process ids or other processes",
    }
}

fn list(text: &mut Text, expression: &str, writes: &[Write]) {
    let mut places = Places::default();
    for run in writes.chunk_by(|one, next| one.writer == next.writer) {
        // Of the many writes of a `memset`, those that changed something tell most.
        let first = run.iter().find(|own| own.is_change).unwrap_or(&run[0]);
        let last = run.iter().rev().find(|own| own.part == first.part).unwrap_or(first);
        let old = if first.is_change { format!("was {}", first.old) } else { "unchanged".into() };
        let part = if first.part.is_empty() { String::new() } else { format!("{expression}{} = ", first.part) };
        let has_others = run.iter().any(|own| own.is_change && own.part != first.part);
        let others = if has_others { ", and other parts" } else { "" };
        let times = if run.len() > 1 { format!(" in {} writes", run.len()) } else { String::new() };
        text.quote_line(format!("{part}{} ({old}){others}{times}, {}", last.new, writer(&mut places, &last.writer)));
    }
}

fn list_sizes(text: &mut Text, changes: &[Write]) {
    let mut places = Places::default();
    for change in changes {
        let before = change.sizes[0].map(|size| format!(" (was size={size})")).unwrap_or_default();
        let after = if change.sizes[1].is_some() && change.part.is_empty() {
            change.new.clone()
        } else {
            change.sizes[1].map_or("no valid size".into(), |size| format!("size={size}"))
        };
        text.quote_line(format!("{after}{before}, {}", writer(&mut places, &change.writer)));
    }
}

fn writer(places: &mut Places, writer: &Writer) -> String {
    let thread = match writer.thread {
        WritingThread::Numbered(number) => format!("thread {number}"),
        WritingThread::Ended(id) => format!("ended thread with id {id}"),
    };
    let author = match writer.author {
        None | Some(Author::Instruction) => "",
        Some(Author::Kernel) => "the kernel, in ",
        Some(Author::Debugger | Author::Recorder) => "the debugger, at a stop in ",
    };
    let mut callers = Vec::from_iter(writer.through.clone());
    for (frame, arguments) in &writer.calls {
        callers.push(places.call(frame, arguments));
    }
    format!("{thread}: {author}{}", callers.join(", from "))
}
