//! The words for notes, and for news of other instances.

use super::advice::ToolName::Attach;
use super::advice::{LAUNCH_FOLLOWING, LAUNCH_RECORDING};
use super::breakpoints::MAY_MISS_HITS;
use super::words::count;
use crate::model::{Cause, ChildrenEnded, Frame, News, Note, Place, WatchEnd, Way, text};
use std::fmt;

/// A file is named where it is another than the line before has.
fn lines_of(way: &Way) -> String {
    let mut file = None;
    let mut line_of = |place: &Place| match (file.replace(place.file.clone()), place.file.file_name()) {
        (before, Some(name)) if before.as_ref() != Some(&place.file) => format!("{}:{}", name.display(), place.line),
        _ => place.line.to_string(),
    };
    let mut listed: Vec<String> = way.first.iter().map(&mut line_of).collect();
    listed.extend((way.left_out > 0).then(|| format!("...{} more", way.left_out)));
    listed.extend(way.last.iter().map(line_of));
    listed.join(", ")
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DebuggerSkipped(failure) => failure.fmt(out),
            Self::InitFileFailed(words) => write!(out, "--init-file failed: {words}"),
            Self::DebuggerDied(ending) => ending.fmt(out),
            Self::NoDebugInfo { program } => {
                write!(out, "{program} has no debug info, so there are no lines or variables; rebuild it with -g")
            }
            Self::MissingPdb(file) => write!(
                out,
                "the debug info {} is missing, damaged or from another build, so there are no lines or variables; rebuild",
                file.display()
            ),
            Self::MissingSplitDebugInfo(file) => write!(
                out,
                "the split debug info {} is missing or out of date, so there are no variables, \
                 and with GDB no lines or callers; rebuild",
                file.display()
            ),
            Self::RecordingEnded(why) => write!(out, "the recording has ended, since {why}; what came before can still be replayed"),
            Self::OnlyOneBlockMarked => out.write_str("under check_memory, only the block of the present error is marked <freed>"),
            Self::FaultyChild => out.write_str("a forked child had a memory error too, and ran on; only the program itself is stopped and reported"),
            Self::RandomAddresses => {
                out.write_str("address randomisation cannot be switched off here, so addresses differ from run to run")
            }
            Self::LibraryReplaced(name) => write!(
                out,
                "{name} was replaced after the process loaded it, so names, lines and values in it may be wrong"
            ),
            Self::CoreOfOtherBuild { program } => write!(
                out,
                "the core file was not made by this build of {program}, so frames and values may be wrong; \
                 use the very binary that crashed"
            ),
            Self::CoreCutShort => {
                out.write_str("the core file is cut short, so some memory is missing; raise `ulimit -c`")
            }
            Self::BrokenNatvis(problem) => problem.fmt(out),
            Self::SourceMoved => out
                .write_str("the source is not at the path in the debug info; --source-map OLD=NEW says where it went"),
            Self::SourceIsNewer { file, is_rebuilt } => {
                let remedy = if *is_rebuilt { "run it again, as it has been rebuilt" } else { "rebuild" };
                write!(
                    out,
                    "{file} is newer than the program, so the lines shown may not be the ones that run; {remedy}"
                )
            }
            Self::FrameRenumbered(index) => {
                write!(
                    out,
                    "library debug info was read, which adds inlined frames; the selected frame is now #{index}"
                )
            }
            Self::SteppedIntoCatch(name) => {
                let thrown = name.as_deref().unwrap_or("an exception");
                write!(out, "the step ended in a catch block, since {thrown} was thrown")
            }
            Self::SteppedAcrossJump => out.write_str("the step ended where a longjmp landed"),
            Self::SteppedCoroutineFinished(function) => write!(out, "the coroutine {function} finished during the step"),
            Self::SteppedCoroutineDestroyed => out.write_str("the coroutine was destroyed, and never came to its next line"),
            Self::WatchFailed { id, error } => write!(out, "watchpoint {id} was deleted: {error}"),
            Self::WatchEnded { id, expression, why } => {
                let (holder, fate) = holder_and_fate(*why);
                write!(out, "watchpoint {id} was deleted: the {holder} that held `{expression}` {fate}")
            }
            Self::RawNumber { id, number } => write!(out, "in raw commands, breakpoint {id} is number {number}"),
            Self::ConditionKept { id, condition } => write!(
                out,
                "breakpoint {id} still has the condition `{condition}`, which the debugger does not know of; \
                 to change that, delete it and set it again"
            ),
            Self::TraceBeganUnbound(why) => write!(out, "when the trace began, {why}"),
            Self::CallInterrupted(thread) => {
                write!(out, "stopping the program cut short a system call of thread {thread}, which fails with EINTR")
            }
            Self::CallCutShort { thread, done } => write!(
                out,
                "stopping the program cut short a read or write of thread {thread}, which returns after {}",
                count(*done, "byte")
            ),
            Self::Passed(way) => write!(out, "lines on the way: {}", lines_of(way)),
            Self::LineMoved { asked, taken } => {
                write!(out, "line {asked} has no code to stop at, so line {taken} was taken in its place")
            }
            Self::EndsAtExecution(typed) => write!(out, "`{typed}` is not followed past an exec"),
            Self::RecordedForOutput => out.write_str("the run is recorded, so that buffered text can be traced to its statement"),
            Self::OptimisedValues => out.write_str("the code is optimised, so its debug info can give a variable a wrong value"),
            Self::UntilOvertaken => out.write_str("this stop came before `until` was met, and has ended it"),
            Self::MayHaveBeenBuffered => write!(
                out,
                "the text leaves the program here, and an earlier statement may have put it into a buffer; {LAUNCH_RECORDING} finds that one on x86-64 Linux"
            ),
            Self::TraceMayMissHits => write!(out, "{MAY_MISS_HITS}, so rows may be missing"),
            Self::ThreadsMayMissHits => out.write_str("under GDB on Windows, threads that pass a breakpoint at the same time can miss it, so counts may be low"),
            Self::NoTestReporter(framework) => write!(
                out,
                "{framework}'s function for reporting has no symbol here, so failed assertions will not stop the program; do not strip it"
            ),
            Self::ThrowsUnwatched(throws) => write!(
                out,
                "the tests have caught {throws} exceptions, so one that escapes now stops only once it is caught; run that test alone to see its throw"
            ),
            Self::UnappliedProperties(names) => {
                write!(out, "CTest gives this test {}, which this run does not go by", names.join(" and "))
            }
            Self::ChildKilled { pid, signal } => {
                write!(out, "child process {pid} was killed by {signal}; {LAUNCH_FOLLOWING} stops where that happens")
            }
            Self::NoInstanceForChildren => out.write_str(
                "some children ran without a debugger, since all instances were in use; see --max-instances",
            ),
            Self::ChildNotDebugged { process, error } => {
                write!(out, "{process} could not be debugged, and runs on: {error}")
            }
            Self::ChildrenMayBeMissed(error) => write!(out, "children of one instance can be missed: {error}"),
            Self::RunningAlready { name, pid } => write!(
                out,
                "{name} is running already as PID {pid}; only a new one is caught, so use {Attach} for that one"
            ),
            Self::NotesLeftOut(number) => write!(out, "{} left out", count(*number, "more note")),
            Self::SignalsPassed(counts) => {
                let signals: Vec<_> = counts.iter().map(|(name, times)| format!("{name} x{times}")).collect();
                write!(out, "signals passed to the program, which handles or ignores them: {}", signals.join(", "))
            }
            Self::ChildrenEnded(groups) => write!(out, "child processes: {}", text::clip(&endings(groups), 400)),
        }
    }
}

fn holder_and_fate(end: WatchEnd) -> (&'static str, &'static str) {
    match end {
        WatchEnd::FunctionReturned => ("function", "returned"),
        WatchEnd::FunctionLeft => ("function", "was left"),
        WatchEnd::LibraryUnloaded => ("library", "was unloaded"),
        WatchEnd::ProgramExecuted => ("program", "has executed another"),
    }
}

fn endings(groups: &[ChildrenEnded]) -> String {
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_cached_key(|group| group.exit.to_string());
    let mut parts = Vec::new();
    for ChildrenEnded { exit, count, first } in groups {
        parts.push(if *count == 1 { format!("{first} {exit}") } else { format!("{count} {exit}") });
    }
    parts.join("; ")
}

/// The name in a notice's marker.
pub(super) fn event_name(news: &News) -> &'static str {
    match news {
        News::Caught(_) => "waitfor_triggered",
        News::NotCaught(_) => "waitfor_failed",
        News::Stopped(..) => "stopped",
        News::Exited(_) => "exited",
        News::DebuggerDied(_) => "debugger_died",
    }
}

impl fmt::Display for News {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caught(Some(process)) => write!(out, "caught {process}"),
            Self::Caught(None) => out.write_str("caught the process"),
            Self::NotCaught(error) => error.fmt(out),
            Self::Stopped(cause, frame) => stop_in_short(out, cause, frame),
            Self::Exited(exit) => exit.fmt(out),
            Self::DebuggerDied(ending) => ending.fmt(out),
        }
    }
}

fn stop_in_short(out: &mut fmt::Formatter<'_>, cause: &Cause, frame: &Frame) -> fmt::Result {
    match cause {
        Cause::Breakpoint { id, .. } | Cause::ConditionFailed { id, .. } | Cause::Exception { id, .. } => {
            write!(out, "breakpoint {id}")?;
        }
        Cause::Watch { id, .. } => write!(out, "watchpoint {id}")?,
        Cause::Signal { name, .. } => out.write_str(name)?,
        Cause::Sanitizer => out.write_str("sanitizer report")?,
        Cause::Deadlock => out.write_str("deadlock")?,
        _ => out.write_str("paused")?,
    }
    write!(out, " in {}", frame.name())?;
    if let Some(place) = &frame.place {
        write!(out, " at {}:{}", place.file.file_name().unwrap_or_default().display(), place.line)?;
    }
    Ok(())
}
