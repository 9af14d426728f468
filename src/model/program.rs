//! What a debugged program is made of: threads, frames, places and modules.

use std::fmt;
use std::path::PathBuf;

pub type Pid = u32;
/// The debugger's small number for a thread, from 1.
pub type ThreadId = u32;
pub type InstanceId = u32;
/// Our own number for a breakpoint or watchpoint. It outlives runs and debuggers.
pub type BreakpointId = u32;
/// Breakpoints that the user does not see are numbered from here, so that theirs count up from 1 without gaps.
pub const FIRST_UNLISTED_ID: BreakpointId = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct FrameRef {
    pub thread: ThreadId,
    pub index: usize,
}

impl FrameRef {
    pub fn top(thread: ThreadId) -> Self {
        Self { thread, index: 0 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Frame {
    pub index: usize,
    pub pc: u64,
    pub function: Option<String>,
    pub place: Option<Place>,
    pub module: Option<PathBuf>,
    /// Whether this is the user's own code. Backends leave it false; the instance decides.
    pub is_user: bool,
}

impl Frame {
    pub fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("??")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    pub id: ThreadId,
    pub os_id: Option<Pid>,
    pub name: Option<String>,
}

/// A range of addresses backed by a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub name: String,
}

impl fmt::Display for Process {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} (PID {})", self.name, self.pid)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    Read,
    Any,
}

/// The system call that a thread sleeps in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Syscall {
    pub number: u64,
    pub args: [u64; 6],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exception {
    pub type_name: String,
    /// The public bases, nearest first.
    pub bases: Vec<String>,
    pub what: Option<String>,
}
