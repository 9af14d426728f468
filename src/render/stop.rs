//! Stops, exits and new output.

use super::Text;
use super::places::{self, Places};
use crate::instance::NewOutput;
use crate::investigate::report::{ExitReport, FrameView, StopReport};
use crate::investigate::stack::Entry;
use crate::investigate::{Finding, FindingKind};
use crate::model::*;

const VARIABLE_BYTES: usize = 640;
const CHANGE_BYTES: usize = 230;
const CALLERS: usize = 4;

fn cause(report: &StopReport) -> String {
    let of = |exception: &Option<Exception>| match exception {
        Some(Exception { type_name, what: Some(what), .. }) => format!("{type_name}: {}", text::quote(what)),
        Some(exception) => exception.type_name.clone(),
        None => "an exception".into(),
    };
    let mut said = match (&report.finding, &report.stop.cause) {
        (Some(finding), Cause::Signal { name, has_handler: true, .. }) if name == "SIGTRAP" => {
            format!(
                "{}; the program has a handler, but debuggers keep this signal, so it will not run",
                finding.summary
            )
        }
        (Some(finding), Cause::Signal { has_handler: true, .. }) => {
            format!("{}; the program has a handler, which runs if you continue", finding.summary)
        }
        (Some(finding), _) if finding.kind == FindingKind::Deadlock => return finding.summary.clone(),
        (Some(finding), _) => finding.summary.clone(),
        (_, Cause::Breakpoint { id, hits: 1 }) => format!("breakpoint {id}"),
        (_, Cause::Breakpoint { id, hits }) => format!("breakpoint {id}, hit {hits}"),
        (_, Cause::ConditionFailed { id, condition, error }) if *id < 1 << 30 => {
            format!("breakpoint {id}, whose condition `{condition}` cannot be evaluated: {error}")
        }
        (_, Cause::ConditionFailed { condition, error, .. }) => format!("`{condition}` cannot be evaluated: {error}"),
        (_, Cause::Exception { id, caught, exception }) => {
            format!("breakpoint {id}: {} {}", if *caught { "catching" } else { "throwing" }, of(exception))
        }
        (_, Cause::Watch { id, expression, old, new }) if old == new => {
            format!("watchpoint {id}: {expression} = {new}, accessed and unchanged")
        }
        (_, Cause::Watch { id, expression, old, new }) => format!("watchpoint {id}: {expression} = {new} (was {old})"),
        (_, Cause::Entry) => "stopped at entry".into(),
        (_, Cause::Reached) => "reached the location".into(),
        (_, Cause::Step) => "stepped".into(),
        (_, Cause::SteppedOut { function, value: Some(value) }) => format!("{function} returned {value}"),
        (_, Cause::SteppedOut { function, value: None }) => format!("stepped out of {function}"),
        (_, Cause::Interrupted | Cause::Deadlock) => "interrupted".into(),
        (_, Cause::Attached) => "attached".into(),
        (_, Cause::Caught) => "caught at its entry, before main".into(),
        (_, Cause::TraceEnded { condition_held: true }) => "`until` holds".into(),
        (_, Cause::TraceEnded { condition_held: false }) => "max_hits reached".into(),
        (_, Cause::Signal { name, .. }) => name.clone(),
        (_, Cause::Other(anomaly)) => anomaly.to_string(),
        (_, Cause::Sanitizer) => "a sanitizer reported an error".into(),
    };
    said.extend(report.accessed_at.map(|line| format!(", by line {line}")));
    said.extend(
        (report.stop.thread != 1 || report.finding.is_some()).then(|| format!(", thread {}", report.stop.thread)),
    );
    said
}

pub fn finding(text: &mut Text, places: &mut Places, finding: &Finding) {
    for evidence in &finding.seen {
        let frames: Vec<_> = evidence.frames.iter().map(|frame| places.function(frame)).collect();
        let joint = if frames.is_empty() || evidence.text.ends_with(" in") || evidence.text.ends_with(" from") {
            ""
        } else {
            ":"
        };
        let line = format!(
            "{}{joint} {}",
            evidence.text.trim_end_matches(if frames.is_empty() { ", in" } else { "\n" }),
            frames.join(", from ")
        );
        text.quote(text::one_line(line.trim_end()));
    }
    finding.likely.iter().for_each(|inference| text.line(format!("likely: {inference}")));
}

/// Lines with their numbers, less the indentation that they share.
pub fn source(text: &mut Text, lines: &[(u32, String)], current: Option<u32>) {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared =
        lines.iter().filter(|(_, line)| !line.is_empty()).map(|(_, line)| indentation(line)).min().unwrap_or(0);
    let width = lines.last().map_or(0, |(number, _)| number.to_string().len());
    for (number, line) in lines {
        text.quote(
            format!(
                "{} {number:width$} | {}",
                if Some(*number) == current { '>' } else { ' ' },
                line.get(shared..).unwrap_or_default()
            )
            .trim_end(),
        );
    }
}

pub fn frame_view(text: &mut Text, view: &FrameView, room: usize) {
    source(text, &view.source, view.frame.place.as_ref().map(|place| place.line));
    let (gone, kept): (Vec<&Variable>, Vec<_>) =
        view.variables.iter().partition(|variable| variable.value.as_ref().is_some_and(Shown::is_optimized_out));
    let gone = (!gone.is_empty()).then(|| {
        format!(
            "{} = <optimized out>",
            gone.iter().map(|variable| variable.name.as_str()).collect::<Vec<_>>().join(", ")
        )
    });
    let lines: Vec<String> = match &view.changes {
        Some(changes) => changes.iter().map(change).collect(),
        None => kept
            .iter()
            .filter_map(|variable| Some(format!("{} = {}", variable.name, variable.value.as_ref()?)))
            .chain(gone)
            .collect(),
    };
    let left_out = text.quote_within(lines.iter().map(|line| text::clip(line, room.min(330) - 25).into_owned()), room);
    if left_out > 0 {
        text.quote(format!("...{left_out} more: debug_get_variables"));
    }
}

pub fn change(change: &Change) -> String {
    let was = change.old.as_ref().filter(|old| old.len() <= 60).map(|old| format!(" (was {old})"));
    format!("{} = {}{}", change.path, change.new, was.unwrap_or_default())
}

pub fn stop(report: &StopReport, mut places: Places) -> Text {
    let mut text = Text::new(cause(report));
    let frame = &report.view.frame;
    let inside = match &report.inside {
        Some(Entry::Library(inner, outer)) => {
            format!(" (selected; {} {})", places::span(0, outer.index), places::library(inner, outer))
        }
        _ => String::new(),
    };
    text.line(format!("#{} {}{inside}", frame.index, places.function(frame)));
    let is_step = matches!(report.stop.cause, Cause::Step | Cause::SteppedOut { .. });
    let mut evidence = Text::default();
    report.finding.iter().for_each(|found| finding(&mut evidence, &mut places, found));
    frame_view(
        &mut text,
        &report.view,
        if is_step { CHANGE_BYTES } else { VARIABLE_BYTES.saturating_sub(evidence.size() / 2).max(300) },
    );
    let (callers, may_be_more) = &report.callers;
    if !callers.is_empty() {
        let listed: Vec<_> = callers.iter().take(CALLERS).map(|entry| places.entry(entry)).collect();
        text.line(format!(
            "callers: {}{}",
            listed.join(", "),
            if callers.len() > CALLERS || *may_be_more { ", ...debug_backtrace" } else { "" }
        ));
    }
    if evidence.size() > 0 {
        if evidence.lines[0].starts_with(' ') {
            text.line("seen:");
        }
        text.lines.extend(evidence.lines);
    }
    if !report.other_threads.is_empty() {
        text.line("other threads:");
        let lines: Vec<_> = report
            .other_threads
            .iter()
            .map(|group| format!("{} {}", places::threads(&group.threads), places.group(group)))
            .collect();
        if text.quote_within(lines, 400) > 0 {
            text.quote("...more: debug_thread_list");
        }
    }
    // Where the debugger cannot unwind to the user's code, a sanitizer's own stack still names it.
    let culprit = |finding: &Finding| {
        finding
            .seen
            .iter()
            .flat_map(|evidence| &evidence.frames)
            .next()
            .filter(|_| !frame.is_user)
            .unwrap_or(frame)
            .clone()
    };
    text.finding = report.finding.as_ref().map(|finding| (finding.clone(), Some(culprit(finding))));
    text
}

pub fn exit(report: &ExitReport) -> Text {
    let mut text = Text::new(report.exit.to_string());
    if let Some(found) = &report.finding {
        text.headline += &format!("; {}", found.summary);
        finding(&mut text, &mut Places::default(), found);
        text.finding = Some((found.clone(), found.seen.iter().find_map(|evidence| evidence.frames.first().cloned())));
    }
    report
        .never_bound
        .iter()
        .for_each(|(id, typed, why)| text.line(format!("never bound: breakpoint {id} ({typed}): {why}")));
    let idle = |(id, typed, passes): &(BreakpointId, String, u64)| match passes {
        0 => format!("{id} ({typed})"),
        passes => format!("{id} ({typed}; its condition was false {})", text::count(*passes, "time")),
    };
    if !report.never_hit.is_empty() {
        text.line(format!(
            "never hit: {}",
            text::clip(&report.never_hit.iter().map(idle).collect::<Vec<_>>().join(", "), 400)
        ));
    }
    if report.survivors > 0 {
        text.line(format!(
            "still running: {} of the processes that it started; debug_stop or the next run ends them",
            report.survivors
        ));
    }
    text
}

/// The end of each stream's new output, within `room` bytes. `name` overrides the streams' own.
pub fn output(text: &mut Text, news: &[NewOutput], name: Option<&str>, room: usize) {
    for new in news {
        let mut left = room / news.len();
        let width = (left / 2).clamp(100, 400);
        let end_of = |line: &String| {
            let cut = (line.len().saturating_sub(width)..line.len()).find(|at| line.is_char_boundary(*at)).unwrap_or(0);
            if cut > 0 { format!("({cut} bytes)...{}", &line[cut..]) } else { line.clone() }
        };
        let fits = |(index, line): &(usize, String)| {
            left.checked_sub(line.len() + 3).inspect(|rest| left = *rest).is_some() || *index == 0
        };
        let mut shown: Vec<String> =
            new.lines.iter().rev().map(end_of).enumerate().take_while(fits).map(|(_, line)| line).collect();
        shown.reverse();
        let name = name.unwrap_or(if new.stream == Stream::Stdout { "stdout" } else { "stderr" });
        match new.skipped + (new.lines.len() - shown.len()) as u64 {
            0 => text.line(format!("{name}:")),
            skipped => text.line(format!(
                "{name} ({} left out: debug_get_program_output{}):",
                text::count(skipped, "earlier line"),
                if name == "log" { "(stream=\"log\")" } else { "" }
            )),
        }
        shown.iter().for_each(|line| text.quote(line));
    }
}
