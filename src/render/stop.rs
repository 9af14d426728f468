//! Stops and exits.

use super::advice::ToolName::{self, Backtrace, ThreadList};
use super::breakpoints::MAY_MISS_HITS;
use super::places::{self, Places};
use super::text::{LineKind, Text};
use super::words::{count, join};
use super::{findings, frames, testing};
use crate::investigate::report::{Callers, ExitReport, NeverBound, NeverHit, StopReport};
use crate::investigate::stack::StackEntry;
use crate::investigate::{Finding, FindingKind};
use crate::model::text::{clip, quote};
use crate::model::{Cause, Exception, FIRST_UNLISTED_ID, Frame};

const VARIABLE_BYTES: usize = 640;
const CHANGE_BYTES: usize = 230;
const CALLERS: usize = 4;

fn is_failed_test(report: &StopReport) -> bool {
    matches!(report.stop.cause, Cause::TestFailed(_))
}

fn headline(report: &StopReport) -> String {
    let mut line = match &report.finding {
        Some(finding) => finding.problem.to_string(),
        None => cause(&report.stop.cause),
    };
    if let Some(finding) = &report.finding {
        if let Cause::Signal { name, has_handler: true, .. } = &report.stop.cause {
            line += if name == "SIGTRAP" {
                "; the program has a handler, but debuggers keep this signal, so it will not run"
            } else {
                "; the program has a handler, which runs if you continue"
            };
        } else if finding.kind() == FindingKind::Deadlock {
            return line;
        }
    }
    if let Some(number) = report.accessed_at {
        line += &format!(", by line {number}");
    }
    if report.stop.thread != 1 || (report.finding.is_some() && !is_failed_test(report)) {
        line += &format!(", thread {}", report.stop.thread);
    }
    line
}

fn cause(cause: &Cause) -> String {
    let listed = |id| if id < FIRST_UNLISTED_ID { format!("breakpoint {id}: ") } else { String::new() };
    match cause {
        Cause::Breakpoint { id, hits: 1 } => format!("breakpoint {id}"),
        Cause::Breakpoint { id, hits } => format!("breakpoint {id}, hit {hits}"),
        Cause::ConditionFailed { id, condition, error } if *id < FIRST_UNLISTED_ID => {
            format!("breakpoint {id}, whose condition `{condition}` cannot be evaluated: {error}")
        }
        Cause::ConditionFailed { condition, error, .. } => format!("`{condition}` cannot be evaluated: {error}"),
        Cause::Exception { id, caught, exception } => {
            format!("breakpoint {id}: {} {}", if *caught { "catching" } else { "throwing" }, thrown(exception.as_ref()))
        }
        Cause::Watch { id, expression, old, new } if old == new => {
            format!("watchpoint {id}: {expression} = {new}, accessed and unchanged")
        }
        Cause::Watch { id, expression, old, new } => format!("watchpoint {id}: {expression} = {new} (was {old})"),
        Cause::Entry => "stopped at entry".into(),
        Cause::Reached => "reached the location".into(),
        Cause::Step => "stepped".into(),
        Cause::SteppedOut { function, value, line } => {
            let by = line.map(|line| format!(", by the return at line {line}")).unwrap_or_default();
            value
                .as_ref()
                .map_or(format!("stepped out of {function}{by}"), |value| format!("{function} returned {value}{by}"))
        }
        Cause::SystemCall { id, call } => format!("{}calling {call}", listed(*id)),
        Cause::Output { id, text, .. } => format!("{}printing {}", listed(*id), quote(&clip(text, 100))),
        Cause::CallFollowed { is_over: true } => "the call is over".into(),
        Cause::CallFollowed { is_over: false } => "no more of the call can be kept".into(),
        Cause::Interrupted | Cause::Deadlock => "interrupted".into(),
        Cause::Attached => "attached".into(),
        Cause::Caught => "caught at its entry, before main".into(),
        Cause::TraceEnded { condition_held: true } => "`until` holds".into(),
        Cause::TraceEnded { condition_held: false } => "max_hits reached".into(),
        Cause::Signal { name, .. } => name.clone(),
        Cause::Other(anomaly) => anomaly.to_string(),
        Cause::TestFailed(failure) => testing::failure(failure),
        Cause::Sanitizer => "a sanitizer reported an error".into(),
    }
}

fn thrown(exception: Option<&Exception>) -> String {
    exception.map_or_else(|| "an exception".into(), testing::thrown)
}

pub fn stop(report: &StopReport, mut places: Places) -> Text {
    let mut text = Text::new(headline(report));
    if let Some(test) = &report.test {
        text.headline += &format!(", during test {}", testing::names([test]));
    }
    if report.is_past {
        text.headline += " (in the past)";
    }
    let frame = &report.view.frame;
    let mut position = format!("#{} {}", frame.index, places.function(frame));
    match &report.inside {
        Some(_) if is_failed_test(report) => position += " (selected)",
        Some(StackEntry::Library(inner, outer)) => {
            position += &format!(" (selected; {} {})", places::span(0, outer.index), places::library(inner, outer));
        }
        _ => {}
    }
    // Where the test has been left, the framework's own frames tell nothing.
    let shows_frame = frame.is_user || !is_failed_test(report);
    if shows_frame {
        text.line(position);
    }

    // The evidence comes later, but takes its room from the variables.
    let mut evidence = Text::default();
    if let Some(found) = &report.finding {
        findings::details(&mut evidence, &mut places, found);
    }
    let is_step = report.stop.cause.is_step();
    let room = if is_step { CHANGE_BYTES } else { VARIABLE_BYTES.saturating_sub(evidence.size() / 2).max(300) };
    if shows_frame {
        frames::view(&mut text, &report.view, room);
        callers(&mut text, &mut places, report);
    }
    if let Some(found) = &report.finding {
        if !found.seen.is_empty() {
            text.line("seen:");
        }
        text.append(evidence);
        text.finding = Some(found.clone());
        // Where the debugger cannot unwind to the user's code, a sanitizer's own stack still names it.
        text.culprit = Some(if frame.is_user { frame } else { first_frame(found).unwrap_or(frame) }.clone());
    }
    other_threads(&mut text, &mut places, report);
    text
}

fn first_frame(finding: &Finding) -> Option<&Frame> {
    finding.seen.iter().find_map(|evidence| evidence.frames.first())
}

fn callers(text: &mut Text, places: &mut Places, report: &StopReport) {
    let Callers { entries: callers, may_be_more, ends_in_test, awaiters } = &report.callers;
    if !awaiters.is_empty() {
        text.line(places.awaiters(awaiters, CALLERS));
    }
    if callers.is_empty() {
        return;
    }
    let test = callers[CALLERS.min(callers.len())..].last().filter(|_| *ends_in_test);
    let shown = if test.is_some() { CALLERS - 1 } else { CALLERS };
    let listed = join(callers.iter().take(shown).map(|entry| places.entry(entry)), ", ");
    if let Some(test) = test {
        text.line(format!("callers: {listed}, ..., {}", places.entry(test)));
    } else if callers.len() > CALLERS || *may_be_more {
        text.line(format!("callers: {listed}, ..."));
        text.advise(Backtrace.as_str(), "");
    } else {
        text.line(format!("callers: {listed}"));
    }
}

fn other_threads(text: &mut Text, places: &mut Places, report: &StopReport) {
    if report.other_threads.is_empty() {
        return;
    }
    text.line("other threads:");
    let mut lines = Vec::new();
    for group in &report.other_threads {
        lines.push(format!("{} {}", places::threads(&group.threads), places.group(group)));
    }
    if text.quote_within(lines, 400) > 0 {
        text.quote_line(format!("...more: {ThreadList}"));
    }
}

pub fn exit(report: &ExitReport) -> Text {
    let mut text = Text::new(report.exit.to_string());
    if let Some(found) = &report.finding {
        text.headline += &format!("; {}", found.problem);
        findings::details(&mut text, &mut Places::default(), found);
        text.finding = Some(found.clone());
        text.culprit = first_frame(found).cloned();
    }
    if report.has_sound_memory {
        text.line("Valgrind saw no bad access, uninitialised value or definite leak in this process");
    }
    if let Some(outcome) = &report.tests {
        testing::outcome(&mut text, &report.exit, outcome);
    }
    for NeverBound { id, typed, why } in &report.never_bound {
        text.line_of(LineKind::NeverBound(*id), format!("never bound: breakpoint {id} ({typed}): {why}"));
    }
    if !report.never_hit.is_empty() {
        let listed = join(report.never_hit.iter().map(never_hit), ", ");
        text.line_of(LineKind::NeverHit, format!("never hit: {}", clip(&listed, 400)));
    }
    if report.survivors > 0 {
        text.line(format!(
            "still running: {} of the processes that it started; {} or the next run ends them",
            report.survivors,
            ToolName::Stop
        ));
    }
    text
}

fn never_hit(NeverHit { id, typed, passes, is_optimised }: &NeverHit) -> String {
    let mut words = format!("{id} ({typed}");
    if *passes > 0 {
        words += &format!("; its condition was false {}", count(*passes, "time"));
    }
    if *is_optimised {
        words += &format!("; {MAY_MISS_HITS}");
    }
    words + ")"
}
