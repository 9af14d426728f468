//! Everything that differs between operating systems, and all `unsafe` code.
#![allow(unsafe_code)]

mod last_lines;
mod mapped;
mod pipes;
pub use mapped::SharedBytes;
pub use pipes::OutputSink;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod unavailable;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
pub use unavailable::*;

use crate::model::{Exit, Pid, Process, Syscall};
use std::time::{Duration, Instant};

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

/// Every process below `root`, parents first.
pub fn descendants(root: Pid) -> Vec<Pid> {
    let mut found = children(root);
    let mut next = 0;
    while let Some(pid) = found.get(next).copied() {
        found.extend(children(pid).into_iter().filter(|child| *child != root));
        next += 1;
    }
    found
}

fn kill_descendants(root: Pid) {
    for pid in descendants(root) {
        kill_process(pid);
    }
}

/// Takes back a [`pause`] that has not arrived, from a process that its debugger has stopped.
pub fn withdraw_pause(pid: Pid) {
    // SIGCONT also discards the debugger's own SIGSTOPs, and GDB would wait for those for ever.
    let threads = threads_about_to_stop(pid);
    unpause(pid);
    for thread in threads {
        signal_thread(pid, thread, "SIGSTOP");
    }
}

/// Whether `pid` is a debugger's own helper, and no part of the program.
pub fn is_debug_server(pid: Pid) -> bool {
    process(pid).is_some_and(|process| process.name.starts_with("lldb-server") || process.name == "debugserver")
}

/// Polls for something that the system offers no event for.
pub fn poll_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_micros(100);
    while !done() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(5));
    }
    true
}

// TEMPORARY
pub use {attach_obstacle as attach_restriction, tracing_obstacle as why_tracing_fails};
