//! The target's rows in the table of docs/platforms.md, from a run of all its scenarios.

use crate::support::*;
use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    DoesNotApply,
}

static OUTCOMES: Mutex<Vec<(Debugger, Outcome)>> = Mutex::new(Vec::new());

pub fn record(debugger: Debugger, outcome: Outcome) {
    OUTCOMES.lock().push((debugger, outcome));
}

/// Rewrites the rows if `UPDATE_DOCS` is set, and otherwise says that they differ.
pub fn publish(target: Target) {
    let path = repository("docs/platforms.md");
    let before = std::fs::read_to_string(&path).unwrap();
    let mut after = before.clone();
    for debugger in [Debugger::Gdb, Debugger::Lldb] {
        let start = format!("| {} | {} |", target.title(), debugger.name().to_uppercase());
        let Some(old) = before.lines().find(|line| line.starts_with(&start)) else { continue };
        let mut row = start;
        for outcome in [Outcome::Passed, Outcome::Failed, Outcome::DoesNotApply] {
            row += &format!(" {} |", OUTCOMES.lock().iter().filter(|seen| **seen == (debugger, outcome)).count());
        }
        println!("{row}");
        after = after.replace(old, &row);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, after).unwrap();
    } else if after != before {
        println!("docs/platforms.md has other figures. Run this with UPDATE_DOCS=1 to rewrite them.");
    }
}
