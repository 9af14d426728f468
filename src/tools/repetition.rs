//! Notices an agent that resumes again and again with the same result.

use super::args::Args;
use crate::instance::Status;
use crate::model::{InstanceId, State};
use crate::render::advice::ToolName::{self, Diagnose, Interrupt};
use crate::render::{LineKind, Text};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const TRIES: u32 = 3;

#[derive(Default)]
pub struct Repetitions(Mutex<HashMap<Option<InstanceId>, Streak>>);

/// The last resuming tool, a hash of its arguments and of where it led, and how often in a row.
struct Streak {
    tool: ToolName,
    result: u64,
    tries: u32,
}

impl Repetitions {
    /// Counts a try, and adds a line to its `text` if it is one too many.
    pub fn count(&self, tool: ToolName, args: &Args, status: &Status, is_error: bool, text: &mut Text) {
        let result = hash_of_result(args, status, is_error, text);
        let mut streaks = self.0.lock();
        let tries = match streaks.get(&status.id) {
            Some(streak) if streak.tool == tool && streak.result == result => streak.tries + 1,
            _ => 1,
        };
        streaks.insert(status.id, Streak { tool, result, tries });
        if tries < TRIES {
            return;
        }
        let instead = match status.state() {
            _ if is_error => "follow the remedy above",
            State::Running => &format!("find out where it is, with {Diagnose} or {Interrupt}"),
            State::Exited => "set a breakpoint on a line that does run, or change the input",
            _ => "inspect the values here, or stop earlier with a breakpoint or a watchpoint",
        };
        text.line(format!("no progress: {tries} tries of {tool} in a row had the same result; {instead}"));
    }
}

fn hash_of_result(args: &Args, status: &Status, is_error: bool, text: &Text) -> u64 {
    let mut hasher = DefaultHasher::new();
    status.state().name().hash(&mut hasher);
    args.hash(&mut hasher);
    is_error.hash(&mut hasher);
    status.family.output.lock().total(None).hash(&mut hasher);
    status.passes.hash(&mut hasher);
    // A timeout's words have figures that vary, and a step through `for (;;);` shows its variables only once.
    if !text.is_timeout {
        text.headline.hash(&mut hasher);
        for line in text.lines().iter().filter(|line| line.kind != LineKind::Debugger) {
            line.text.hash(&mut hasher);
        }
    }
    hasher.finish()
}
