//! What every system reports in the same form.

use crate::model::{Exit, Pid, Process, Syscall};

/// A file in a debugger's scratch folder, which says that it leaves its breakpoints in a running process when it quits.
pub const LEAVES_BREAKPOINTS: &str = "leaves-breakpoints";

/// What a process does with a signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignored,
    Handled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThreadActivity {
    pub os_id: Pid,
    /// `None` while the thread runs, or is stopped outside a system call.
    pub syscall: Option<Syscall>,
}

/// What the follower saw a descendant do.
#[derive(Debug)]
pub enum Sighting {
    /// A new process that has its own copy of the parent's memory.
    Forked,
    Executed,
    /// A new process of which nothing more will be seen, unless it gets a debugger.
    Started,
    /// A signal that means a crash is about to be delivered.
    Crashing {
        thread: Pid,
        signal: String,
        recurs: bool,
    },
}

/// Decides for the follower. Both methods are called on its thread, while the process is held.
pub trait Watcher: Send + 'static {
    /// Returning true leaves the process stopped and untraced, for a debugger to attach to.
    fn wants(&self, process: &Process, sighting: &Sighting) -> bool;
    fn ended(&self, process: &Process, exit: Exit);
}
