//! What an agent would ask next when a program stops or ends.

use super::stack::{self, Entry, Group};
use super::{Finding, FindingKind, crash, hang, sanitizer};
use crate::instance::{Seen, Session};
use crate::model::*;
use crate::values::Limits;

/// A whole report stays under 2 kB, so each variable gets little.
const BRIEF: Limits = Limits::within(110, 3);
const CALLER_DEPTH: usize = 40;

/// One frame, with its source and variables.
pub struct FrameView {
    pub frame: Frame,
    pub source: Vec<(u32, String)>,
    /// Those that the present line names come first.
    pub variables: Vec<Variable>,
    /// After a step within one call of a function, these stand for the variables.
    pub changes: Option<Vec<Change>>,
}

pub struct StopReport {
    pub stop: Stop,
    pub finding: Option<Finding>,
    pub view: FrameView,
    /// The library frames inside the selected one.
    pub inside: Option<Entry>,
    /// The user's frames further out, and whether there may be more.
    pub callers: (Vec<Entry>, bool),
    pub other_threads: Vec<Group>,
    /// For a watchpoint, the line of the access if that is not the line that the program is at.
    pub accessed_at: Option<u32>,
}

pub struct ExitReport {
    pub exit: Exit,
    pub finding: Option<Finding>,
    pub never_bound: Vec<(BreakpointId, String, String)>,
    pub never_hit: Vec<(BreakpointId, String, u64)>,
    pub survivors: usize,
}

/// Lines `around` on each side of `place`. It notes once if the file is missing, or newer than the code at `pc`.
pub fn source_window(session: &Session, place: &Place, around: u32, pc: u64) -> Vec<(u32, String)> {
    let name = place.file.file_name().unwrap_or_default().display();
    let Some(file) = session.source(&place.file) else {
        if session.modules().at(pc).is_none_or(|module| !module.is_system) {
            session.note_once(
                "the source is not at the path in the debug info; --source-map OLD=NEW says where it went".into(),
            );
        }
        return Vec::new();
    };
    if file.modified.zip(session.built_at(pc)).is_some_and(|(edited, built)| edited > built)
        && !crate::symbols::is_library_source(&place.file)
    {
        let is_rebuilt =
            session.modules().at(pc).and_then(|module| module.image()).is_some_and(|image| !image.is_current());
        let remedy = if is_rebuilt { "run it again, as it has been rebuilt" } else { "rebuild" };
        session.note_once(format!(
            "{name} is newer than the program, so the lines shown may not be the ones that run; {remedy}"
        ));
    }
    let first = place.line.saturating_sub(around).max(1);
    let lines = (1..)
        .zip(file.lines())
        .skip(first as usize - 1)
        .take_while(|(number, _)| *number <= place.line.saturating_add(around));
    lines.map(|(number, line)| (number, text::clip(line.trim_end(), 200).into_owned())).collect()
}

/// With `is_step`, only what changed since the frame was last shown.
pub fn view_frame(session: &mut Session, at: FrameRef, is_step: bool) -> Result<FrameView> {
    let paused = session.paused()?;
    let frame = paused.frame(at)?;
    let mut variables =
        if frame.place.is_some() { paused.variables(at, BRIEF).unwrap_or_default() } else { Vec::new() };
    let seen = Seen {
        activation: (at.thread, frame.name().to_owned(), paused.frame_address(at)),
        file: frame.place.as_ref().map(|place| place.file.clone()),
        variables: variables.clone(),
    };
    let changes = session
        .seen
        .as_ref()
        .filter(|before| is_step && before.activation == seen.activation)
        .map(|before| changes(&before.variables, &variables));
    let source = frame
        .place
        .as_ref()
        .map(|place| source_window(session, place, u32::from(!is_step), frame.pc))
        .unwrap_or_default();
    let line = source
        .iter()
        .find(|(number, _)| Some(*number) == frame.place.as_ref().map(|place| place.line))
        .map_or("", |(_, line)| line);
    variables.sort_by_key(|variable| {
        !line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == variable.name)
    });
    session.seen = Some(seen);
    Ok(FrameView { frame, source, variables, changes })
}

fn changes(before: &[Variable], now: &[Variable]) -> Vec<Change> {
    let mut changes = Vec::new();
    for Variable { name, value, .. } in now {
        // That the optimiser has dropped a value, or has it again, is no change of it.
        let (value, is_known) =
            (value.as_ref().filter(|value| !value.is_optimized_out()), |old: &&Shown| !old.is_optimized_out());
        let old = before.iter().filter(|old| old.name == *name).find_map(|old| old.value.as_ref()).filter(is_known);
        match (value, old.filter(|old| !old.to_string().ends_with("initialised yet)") || Some(*old) == value)) {
            (Some(value), Some(old)) => value.changes_since(old, name, &mut changes),
            (Some(value), None) => changes.push(Change { path: name.clone(), old: None, new: value.to_string() }),
            (None, _) => {}
        }
    }
    changes
}

/// `with_deadlock` also looks for one at a stop that had another cause.
pub fn stop_report(session: &mut Session, stop: Stop, with_deadlock: bool) -> Result<StopReport> {
    let paused = session.paused()?;
    let looks_for_deadlock =
        with_deadlock || matches!(stop.cause, Cause::Deadlock | Cause::Interrupted | Cause::Attached);
    let mut finding = match &stop.cause {
        Cause::Signal { name, info, .. } => Some(crash::explain(&paused, stop.thread, name, *info)),
        Cause::Sanitizer => sanitizer::digest(session).or(Some(Finding::new(
            FindingKind::Sanitizer,
            "a sanitizer reported an error, but not on the stderr that we read",
        ))),
        _ => None,
    };
    // A hung program is often ended by a signal, to get its core file.
    let is_explained = finding.as_ref().is_some_and(|finding| finding.kind != FindingKind::Signal);
    let (mut stop, mut other_threads) = (stop, Vec::new());
    if let Some(deadlock) =
        (!is_explained && (looks_for_deadlock || finding.is_some())).then(|| hang::deadlock(&paused)).flatten()
    {
        if !deadlock.threads.contains(&session.focus.thread) || stop.cause == Cause::Deadlock {
            let thread = if deadlock.threads.contains(&session.focus.thread) {
                session.focus.thread
            } else {
                deadlock.threads[0]
            };
            session.focus = paused.user_frame(thread).unwrap_or(FrameRef::top(thread));
        }
        stop.thread = session.focus.thread;
        (finding, other_threads) = (Some(deadlock.finding), deadlock.others);
    }
    // After the user has selected another frame, the report is still of the stop.
    let at = if session.focus.thread == stop.thread {
        session.focus
    } else {
        session.paused()?.user_frame(stop.thread).unwrap_or(FrameRef::top(stop.thread))
    };
    let is_step = matches!(stop.cause, Cause::Step | Cause::SteppedOut { .. });
    let view = view_frame(session, at, is_step)?;
    let paused = session.paused()?;
    let inner = paused.frames(at.thread, 0, at.index).unwrap_or_default();
    let named = inner.iter().find(|frame| frame.function.is_some()).or(inner.first());
    let inside =
        named.zip(inner.last()).map(|(first, last)| Entry::Library(Frame { index: 0, ..first.clone() }, last.clone()));
    let is_overflow =
        finding.as_ref().is_some_and(|finding| finding.kind == FindingKind::StackOverflow && !finding.seen.is_empty());
    let outer = if is_step || is_overflow || view.frame.name() == "main" {
        Vec::new()
    } else {
        paused.frames(at.thread, at.index + 1, CALLER_DEPTH).unwrap_or_default()
    };
    let is_shown = |entry: &Entry| {
        matches!(entry, Entry::Repeat { .. })
            || matches!(entry, Entry::Frame(frame, _) if frame.is_user || !view.frame.is_user)
    };
    let callers = (stack::fold(&outer).into_iter().filter(is_shown).collect(), outer.len() == CALLER_DEPTH);
    let accessor = matches!(stop.cause, Cause::Watch { .. })
        .then(|| paused.frames_after_write(at.thread, 1).pop())
        .flatten()
        .filter(|_| at.index == 0);
    let accessed_at = accessor
        .and_then(|frame| frame.place)
        .filter(|place| Some(place) != view.frame.place.as_ref())
        .map(|place| place.line);
    Ok(StopReport { stop, finding, view, inside, callers, other_threads, accessed_at })
}

pub fn exit_report(session: &Session, exit: Exit) -> ExitReport {
    let status = session.shared.status();
    // A breakpoint that is idle here may have been hit in a child.
    let is_whole_story =
        status.mode == Mode::Launch && !matches!(exit, Exit::Other(_)) && !status.family.has_debugged_children();
    let (unbound, idle): (Vec<_>, Vec<_>) = session
        .breakpoints()
        .filter(|breakpoint| is_whole_story && breakpoint.enabled && breakpoint.hits == 0)
        .partition(|breakpoint| breakpoint.sites.is_empty() && !breakpoint.is_watchpoint() && breakpoint.passes == 0);
    ExitReport {
        finding: session
            .is_sanitized()
            .then(|| sanitizer::digest(session))
            .flatten()
            .filter(|finding| finding.kind == FindingKind::Leak),
        never_bound: unbound
            .iter()
            .map(|breakpoint| (breakpoint.id, breakpoint.spec.typed.clone(), session.why_unbound(breakpoint)))
            .take(5)
            .collect(),
        never_hit: idle
            .iter()
            .map(|breakpoint| (breakpoint.id, breakpoint.spec.typed.clone(), breakpoint.passes))
            .collect(),
        survivors: status.backend.map_or(0, |backend| {
            backend
                .process()
                .orphans()
                .into_iter()
                .filter(|pid| crate::os::is_alive(*pid) && !crate::os::is_debug_server(*pid))
                .count()
        }),
        exit,
    }
}
