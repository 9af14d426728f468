//! Who wrote a value, from a recording or from a second run.

use super::advice::{HEAP_BLOCK, ORIGIN_OF, text_argument};
use super::places::Places;
use super::text::Text;
use super::words::{CONFINED, count, join};
use crate::investigate::recorded_history::{HeapEvents, HistoryReach, RecordedHistory};
use crate::investigate::second_run::History;
use crate::investigate::surveys::allocations::{BlockChange, HeapEvent};
use crate::investigate::writes::{Write, Writer, WritingThread};
use crate::model::text::clip;
use crate::model::{Author, ConfinedRun, Variation};

const MAX_BETWEEN_BYTES: usize = 200;
/// For the notes that follow the rows.
const CLOSING_BYTES: usize = 250;

pub fn of_this_run(expression: &str, history: &RecordedHistory, room: usize) -> Text {
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let writes = count(history.writes.len(), if history.is_of_size { "change" } else { "write" });
    let writes = if history.is_of_size { format!("{writes} of size") } else { writes };
    let mut text = Text::new(match (history.reach, history.writes.is_empty()) {
        (HistoryReach::Unknown, true) => format!("{subject}: the search was stopped before it found a write"),
        (_, true) => format!("{subject} was not written in this run"),
        (HistoryReach::Start, _) => format!("{subject}: {writes} in this run, oldest first"),
        (HistoryReach::Enough, _) => {
            format!(
                "{subject}: the last {writes} in this run, oldest first; there are earlier ones, for a higher `last`"
            )
        }
        (HistoryReach::Unknown, _) => {
            format!("{subject}: the last {writes} in this run, oldest first; the search for earlier ones was stopped")
        }
    });
    text.append(latest_within(room.saturating_sub(text.size()), history.writes.len(), |rows, first| {
        if history.is_of_size {
            list_sizes(rows, &history.writes[first..]);
        } else {
            list_with_heap(rows, expression, history.address, &history.writes, first, &history.heap_events);
        }
    }));
    let library = history.writes.last().and_then(|write| write.writer.through.as_deref());
    if library.is_some_and(|name| ["realloc", "memcpy", "memmove"].iter().any(|copier| name.contains(copier))) {
        text.line(format!("the last write was a copy; {} follows it back", ORIGIN_OF.with(text_argument(expression))));
    }
    text
}

pub fn of_second_run(expression: &str, history: &History, room: usize) -> Text {
    let mut text = Text::new(second_runs_headline(expression, history));
    let writes = Vec::from(history.writes.last.clone());
    text.append(latest_within(room.saturating_sub(text.size()), writes.len(), |rows, first| {
        list_with_heap(rows, expression, history.address, &writes, first, &history.heap_events);
    }));
    text.line(format!("note: the program ran a second time for this, {CONFINED}; the paused one is untouched"));
    text
}

/// The rows of as many of the latest writes as fit. `list_from` lists them from the one with that index on.
fn latest_within(room: usize, writes: usize, list_from: impl Fn(&mut Text, usize)) -> Text {
    let mut first = 0;
    loop {
        let mut rows = Text::default();
        if first > 0 {
            rows.quote_line(format!("...{first} older did not fit"));
        }
        list_from(&mut rows, first);
        if rows.size() + CLOSING_BYTES <= room || first + 1 >= writes {
            return rows;
        }
        first += 1;
    }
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

fn list_with_heap(
    text: &mut Text,
    expression: &str,
    address: u64,
    writes: &[Write],
    first: usize,
    heap_events: &HeapEvents,
) {
    let mut places = Places::default();
    let mut listed = first;
    if let HeapEvents::Found(events) = heap_events {
        for (before, event) in events.iter().filter(|(before, _)| *before >= first) {
            list(text, &mut places, expression, &writes[listed..*before]);
            text.quote_line(heap_event(&mut places, event, address));
            listed = *before;
        }
    }
    list(text, &mut places, expression, &writes[listed..]);
    if matches!(heap_events, HeapEvents::OutOfTime) {
        let call = HEAP_BLOCK.with(format!("\"{address:#x}\""));
        text.line(format!("its allocations and frees would take longer to find: {call}"));
    }
}

/// Of a block that holds `address`, or has.
pub fn heap_event(places: &mut Places, event: &HeapEvent, address: u64) -> String {
    let at = |start: u64| if start == address { String::new() } else { format!(" at {start:#x}") };
    let change = match event.change {
        BlockChange::Allocated(block) => format!("allocated ({}{})", count(block.size, "byte"), at(block.start)),
        BlockChange::Resized(block) => format!("resized ({}{})", count(block.size, "byte"), at(block.start)),
        BlockChange::Freed(_) if event.is_repeat => "freed again".into(),
        BlockChange::Freed(_) => "freed".into(),
    };
    format!("{change}, {}", writer(places, &event.caller))
}

fn list(text: &mut Text, places: &mut Places, expression: &str, writes: &[Write]) {
    let mut earlier: Option<&Writer> = None;
    for run in writes.chunk_by(|one, next| one.writer == next.writer) {
        // Of the many writes of a `memset`, those that changed something tell most.
        let first = run.iter().find(|own| own.is_change).unwrap_or(&run[0]);
        let last = run.iter().rev().find(|own| own.part == first.part).unwrap_or(first);
        let old = if first.is_change { format!("was {}", first.old) } else { "unchanged".into() };
        let part = if first.part.is_empty() { String::new() } else { format!("{expression}{} = ", first.part) };
        let has_others = run.iter().any(|own| own.is_change && own.part != first.part);
        let others = if has_others { ", and other parts" } else { "" };
        let times = if run.len() > 1 { format!(" in {} writes{}", run.len(), by_way_of(run)) } else { String::new() };
        let by = writer_after(places, &last.writer, earlier.replace(&last.writer));
        text.quote_line(format!("{part}{} ({old}){others}{times}, {by}", last.new));
    }
}

/// Without the callers that the row before has.
fn writer_after(places: &mut Places, own: &Writer, earlier: Option<&Writer>) -> String {
    if own.calls.len() > 2 && earlier.is_some_and(|earlier| earlier.calls.get(1..) == own.calls.get(1..)) {
        writer(places, &Writer { calls: own.calls[..1].to_vec(), ..own.clone() }) + ", from the same callers"
    } else {
        writer(places, own)
    }
}

/// The numbers between the first and the last of one statement's writes, unless it only counts. Other values are mostly
/// written in pieces.
fn by_way_of(run: &[Write]) -> String {
    let changes: Vec<&Write> = run.iter().filter(|own| own.is_change).collect();
    let mut steps = Vec::new();
    for change in &changes {
        match (change.new.parse::<f64>(), change.old.parse::<f64>()) {
            (Ok(new), Ok(old)) if change.part.is_empty() && change.writer.through.is_none() => steps.push(new - old),
            _ => return String::new(),
        }
    }
    if steps.windows(2).all(|pair| pair[0] == pair[1]) {
        return String::new();
    }
    let between = join(changes[..changes.len() - 1].iter().map(|own| own.new.clone()), ", ");
    format!(" (by way of {})", clip(&between, MAX_BETWEEN_BYTES))
}

fn list_sizes(text: &mut Text, changes: &[Write]) {
    let mut places = Places::default();
    let mut earlier = None;
    for change in changes {
        let before = change.sizes[0].map(|size| format!(" (was size={size})")).unwrap_or_default();
        let after = if change.sizes[1].is_some() && change.part.is_empty() {
            change.new.clone()
        } else {
            change.sizes[1].map_or("no valid size".into(), |size| format!("size={size}"))
        };
        text.quote_line(format!(
            "{after}{before}, {}",
            writer_after(&mut places, &change.writer, earlier.replace(&change.writer))
        ));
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
