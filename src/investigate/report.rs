//! What an agent would ask next when a program stops or ends.

use super::finding::{Finding, FindingKind, Problem, SanitizerError};
use super::frame_view::{FrameView, add_members_on_line, view_frame};
use super::heap::clues;
use super::memcheck::MemcheckReader;
use super::stack::{self, Group, StackEntry};
use super::test_outcome::{self, TestOutcome};
use super::{abort, crash, facts, hang, sanitizer, stuck, test_failure};
use crate::frameworks;
use crate::inspect::Inspector;
use crate::instance::{Session, Status};
use crate::model::{BreakpointId, Cause, Exit, Frame, FrameRef, Mode, Result, Stop, ThreadId, Unbound};
use crate::os;

const CALLER_DEPTH: usize = 40;
const AWAITED_CALLERS: usize = 4;
const MOST_NEVER_BOUND: usize = 5;

pub struct StopReport {
    pub stop: Stop,
    pub finding: Option<Finding>,
    pub view: FrameView,
    /// The library frames inside the selected one.
    pub inside: Option<StackEntry>,
    pub callers: Callers,
    pub other_threads: Vec<Group>,
    /// For a watchpoint, the line of the access if that is not the line that the program is at.
    pub accessed_at: Option<u32>,
    pub is_past: bool,
    /// In a run of many tests, the one during which something other than its checks has gone wrong.
    pub test: Option<String>,
}

/// The user's frames further out.
#[derive(Default)]
pub struct Callers {
    pub entries: Vec<StackEntry>,
    pub may_be_more: bool,
    /// The last is the body of a test.
    pub ends_in_test: bool,
    /// The coroutines that await the frame, or the nearest caller that is one.
    pub awaiters: Vec<Frame>,
}

pub struct ExitReport {
    pub exit: Exit,
    pub finding: Option<Finding>,
    pub never_bound: Vec<NeverBound>,
    pub never_hit: Vec<NeverHit>,
    pub survivors: usize,
    /// It ran under Valgrind, which had nothing to report.
    pub has_sound_memory: bool,
    pub tests: Option<TestOutcome>,
}

pub struct NeverBound {
    pub id: BreakpointId,
    pub typed: String,
    pub why: Unbound,
}

pub struct NeverHit {
    pub id: BreakpointId,
    pub typed: String,
    /// How often its condition was false.
    pub passes: u64,
    pub is_optimised: bool,
}

/// What the stop's own cause shows to be wrong.
fn finding_of(session: &Session, inspector: &Inspector<'_>, stop: &Stop) -> Option<Finding> {
    match &stop.cause {
        Cause::Signal { name, info, .. } => {
            let pid = inspector.snapshot().pid();
            let info = info.map(|info| facts::as_first_sent(info, pid));
            let finding = if crash::is_abort(name, info, pid)
                || (name == "SIGILL" && abort::is_in_failed_check(inspector, stop.thread))
            {
                abort::explain(inspector, stop.thread, &facts::of_abort(session, stop.thread))
            } else {
                facts::with_unloaded_library(session, crash::explain(inspector, stop.thread, name, info))
            };
            Some(clues::with_heap(inspector, stop.thread, finding))
        }
        Cause::Sanitizer => {
            let found = match session.memory_errors() {
                Some(errors) => {
                    let reader = MemcheckReader { modules: inspector.modules(), sources: session.source_finder() };
                    reader.error(errors.last()?, inspector.pc(FrameRef::top(stop.thread)).unwrap_or(0))
                }
                None => sanitizer_digest(session),
            };
            Some(found.unwrap_or(Finding::new(Problem::Sanitizer(SanitizerError::Unread))))
        }
        Cause::TestFailed(failure) => Some(test_failure::explain(failure)),
        _ => None,
    }
}

fn sanitizer_digest(session: &Session) -> Option<Finding> {
    sanitizer::parse(&facts::sanitizer_output(session), &session.last_modules())
}

/// `with_deadlock` also looks for one at a stop that had another cause.
pub fn stop_report(session: &mut Session, mut stop: Stop, with_deadlock: bool) -> Result<StopReport> {
    let paused = session.paused()?;
    let mut finding = finding_of(session, &paused, &stop);
    let looks_for_deadlock = match &finding {
        // A hung program is often ended by a signal, to get its core file.
        Some(finding) => finding.kind() == FindingKind::Signal,
        None => with_deadlock || matches!(stop.cause, Cause::Deadlock | Cause::Interrupted | Cause::Attached),
    };
    let mut other_threads = Vec::new();
    let mut deadlock = if looks_for_deadlock { hang::deadlock(&paused) } else { None };
    if looks_for_deadlock && deadlock.is_none() && finding.is_none() {
        deadlock = stuck::verdict(&paused, session.may_have_alarm(), stop.cause == Cause::Deadlock);
    }
    if let Some(deadlock) = deadlock {
        if !deadlock.threads.contains(&session.focus().thread) {
            session.select(stack::frame_to_select(&paused, deadlock.threads[0]));
        } else if stop.cause == Cause::Deadlock {
            session.select(stack::frame_to_select(&paused, session.focus().thread));
        }
        stop.thread = session.focus().thread;
        finding = Some(deadlock.finding);
        other_threads = deadlock.others;
    }

    // After the user has selected another thread, the report is still of the stop.
    let mut at = session.focus();
    if at.thread != stop.thread {
        let paused = session.paused()?;
        at = stack::frame_to_select(&paused, stop.thread);
    }
    let is_step = stop.cause.is_step();
    let mut view = view_frame(session, at, is_step)?;
    let paused = session.paused()?;
    if finding.is_some() {
        add_members_on_line(&paused, at, &mut view);
    }
    let inside = stack::library_run(&stack::frames_or_none(&paused, at.thread, 0, at.index));
    let evidence_has_stack = finding
        .as_ref()
        .is_some_and(|finding| finding.kind() == FindingKind::StackOverflow && !finding.seen.is_empty());
    let mut callers = Callers::default();
    if !is_step && !evidence_has_stack && view.frame.name() != "main" && !frameworks::is_body(view.frame.name()) {
        callers = callers_of(&paused, at, view.frame.is_user);
    }
    let mut accessed_at = None;
    if matches!(stop.cause, Cause::Watch { .. }) && at.index == 0 {
        accessed_at = other_line_of_access(&paused, at, &view.frame);
    }
    let is_past = paused.snapshot().is_past();
    // What the framework has printed is of the run's latest moment.
    let has_gone_wrong = finding.as_ref().is_some_and(|finding| finding.kind() != FindingKind::TestFailure);
    let test = if has_gone_wrong && !is_past { test_among_many(session, &paused, stop.thread) } else { None };
    Ok(StopReport { stop, finding, view, inside, callers, other_threads, accessed_at, is_past, test })
}

fn test_among_many(session: &Session, inspector: &Inspector<'_>, thread: ThreadId) -> Option<String> {
    let status = session.shared.status();
    let log = status.family.tests()?;
    log.running_test(inspector, thread).filter(|name| *name != log.selection.asked)
}

/// Library frames are among them only if the frame `at` is one too.
fn callers_of(inspector: &Inspector<'_>, at: FrameRef, is_user: bool) -> Callers {
    let mut outer = stack::frames_or_none(inspector, at.thread, at.index + 1, CALLER_DEPTH);
    let test = outer.iter().position(|frame| frameworks::is_body(frame.name()));
    if let Some(test) = test {
        outer.truncate(test + 1);
    }
    let mut entries = stack::fold(&outer);
    entries.retain(|entry| match entry {
        StackEntry::Repeat { .. } => true,
        StackEntry::Frame(frame, _) => frame.is_user || !is_user,
        _ => false,
    });
    let users = outer.iter().filter(|frame| frame.is_user).map(|frame| frame.index).take(AWAITED_CALLERS);
    let mut nearest = [at.index].into_iter().chain(users).map(|index| FrameRef { index, ..at });
    let coroutine = nearest.find(|frame| inspector.coroutine_of(*frame).is_some());
    let awaiters = coroutine.map(|coroutine| inspector.awaiters(coroutine)).unwrap_or_default();
    Callers { entries, may_be_more: outer.len() == CALLER_DEPTH, ends_in_test: test.is_some(), awaiters }
}

fn other_line_of_access(inspector: &Inspector<'_>, at: FrameRef, shown: &Frame) -> Option<u32> {
    let place = inspector.frames_after_write(at.thread, 1).pop()?.place?;
    if shown.place.as_ref() == Some(&place) { None } else { Some(place.line) }
}

pub fn exit_report(session: &Session, exit: Exit) -> ExitReport {
    let status = session.shared.status();
    let mut report = ExitReport {
        tests: test_outcome::outcome(session, &exit),
        exit,
        finding: None,
        never_bound: Vec::new(),
        never_hit: Vec::new(),
        survivors: survivors(&status),
        has_sound_memory: false,
    };
    if let Some(errors) = session.memory_errors() {
        report.has_sound_memory = errors.is_empty() && matches!(report.exit, Exit::Code(_));
        report.finding =
            MemcheckReader { modules: &session.last_modules(), sources: session.source_finder() }.leaks(&errors);
    } else if session.is_sanitized() {
        report.finding = sanitizer_digest(session).filter(|finding| finding.kind() == FindingKind::Leak);
    }
    // A breakpoint that is idle here may have been hit in a child.
    if status.mode != Mode::Launch || matches!(report.exit, Exit::Other(_)) || status.family.has_debugged_children() {
        return report;
    }
    for breakpoint in session.breakpoints().filter(|own| own.enabled && own.has_seen_end && own.hits == 0) {
        let id = breakpoint.id;
        let typed = breakpoint.spec.typed.clone();
        let was_bound = !breakpoint.sites.is_empty()
            || breakpoint.is_watchpoint()
            || breakpoint.spec.needs_process()
            || breakpoint.passes > 0;
        if was_bound {
            report.never_hit.push(NeverHit {
                id,
                typed,
                passes: breakpoint.passes,
                is_optimised: session.is_in_optimised_code(breakpoint),
            });
        } else if report.never_bound.len() < MOST_NEVER_BOUND
            && let Some(why) = session.why_unbound(id)
        {
            report.never_bound.push(NeverBound { id, typed, why });
        }
    }
    report
}

/// How many of the processes that the program started are still there.
fn survivors(status: &Status) -> usize {
    status.orphans().into_iter().filter(|pid| os::is_alive(*pid) && !os::is_debug_server(*pid)).count()
}
