//! The words for our own recorder: its histories, and why it cannot go on.

use super::advice::{LAUNCH_RECORDING, ToolName};
use super::places::Places;
use super::runs::writer;
use super::text::Text;
use super::words::count;
use crate::investigate::recorded_history::{HistoryReach, RecordedHistory, RecordedWrite};
use crate::model::{Author, ReplayFailure, Unrecordable};
use std::fmt;

impl fmt::Display for Unrecordable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { name, request: None } => write!(out, "the system call {name} cannot be recorded"),
            Self::Call { name, request: Some(request) } => {
                write!(out, "{name} with the request {request:#x} cannot be recorded")
            }
            Self::SharedMemory => out.write_str("the program shares memory with another process"),
            Self::HugeMapping => out.write_str("the program has mapped more memory than can be kept"),
            Self::Limit(bytes) => {
                write!(out, "its log is at the limit of {} MiB, which --recording-limit sets", bytes >> 20)
            }
            Self::Killed => out.write_str("the program was killed after the last checkpoint"),
            Self::Failed(words) => write!(out, "its log cannot be written: {words}"),
        }
    }
}

impl fmt::Display for ReplayFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Diverged(address) => write!(
                out,
                "the replay differs from the recording near {address:#x}, so it gives no answer; the program may use \
                 something that is not recorded. {} catches the next write",
                ToolName::SetWatchpoint
            ),
            Self::FileChanged(path) => {
                write!(
                    out,
                    "{} was overwritten after the program mapped it; record again with {LAUNCH_RECORDING}",
                    path.display()
                )
            }
            Self::Stuck => out.write_str("the recorder has lost control of a process"),
            Self::System(words) => write!(out, "the recorder has failed: {words}"),
            Self::Interrupted => out.write_str("the replay was interrupted"),
            Self::Gone(words) => write!(out, "the recorder has ended: {}", words.join("; ")),
            Self::NotStarted => out.write_str("the program cannot be started"),
            Self::OtherProcessor => out.write_str("only programs for x86-64 can be recorded"),
        }
    }
}

fn headline(expression: &str, history: &RecordedHistory) -> String {
    let subject = format!("{expression} = {} (at {:#x})", history.value, history.address);
    let writes = count(history.writes.len(), "write");
    match (history.reach, history.writes.is_empty()) {
        (HistoryReach::Unknown, true) => format!("{subject}: the search was stopped before it found a write"),
        (_, true) => format!("{subject} was not written in this run"),
        (HistoryReach::Start, _) => format!("{subject}: {writes} in this run, oldest first"),
        (HistoryReach::Enough, _) => format!("{subject}: the last {writes} of more in this run, oldest first"),
        (HistoryReach::Unknown, _) => {
            format!("{subject}: the last {writes} in this run, oldest first; the search for earlier ones was stopped")
        }
    }
}

pub fn history(expression: &str, history: &RecordedHistory) -> Text {
    let mut text = Text::new(headline(expression, history));
    let mut places = Places::default();
    let is_alike = |one: &RecordedWrite, next: &RecordedWrite| {
        (&one.write.writer, one.os_id, one.author) == (&next.write.writer, next.os_id, next.author)
    };
    for run in history.writes.chunk_by(is_alike) {
        // Of the many writes of a `memset`, those that changed something tell most.
        let first = run.iter().find(|own| own.is_change).unwrap_or(&run[0]);
        let last = run.iter().rev().find(|own| own.part == first.part).unwrap_or(first);
        let old = if first.is_change { format!("was {}", first.write.old) } else { "unchanged".into() };
        let part = if first.part.is_empty() { String::new() } else { format!("{expression}{} = ", first.part) };
        let others =
            if run.iter().any(|own| own.is_change && own.part != first.part) { ", and other parts" } else { "" };
        let times = if run.len() > 1 { format!(" in {} writes", run.len()) } else { String::new() };
        let thread = match last.write.writer.thread {
            0 => format!("ended thread with id {}", last.os_id),
            number => format!("thread {number}"),
        };
        let author = match last.author {
            None => "",
            Some(Author::Kernel) => "the kernel, in ",
            Some(Author::Debugger | Author::Recorder) => "the debugger, at a stop in ",
        };
        let callers = writer(&mut places, &last.write.writer);
        text.quote_line(format!("{part}{} ({old}){others}{times}, {thread}: {author}{callers}", last.write.new));
    }
    text
}
