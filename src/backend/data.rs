//! What a debugger is told, and what it reports.

use crate::model::{
    Anomaly, BreakpointSite, Confinement, Death, DebuggerKind, Environment, Exit, FrameRef, Pid, ThreadId,
};
use std::path::PathBuf;
use std::sync::Arc;

/// The debugger's own number for a breakpoint or watchpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NativeId {
    Breakpoint(u32),
    Watchpoint(u32),
}

impl NativeId {
    pub fn number(self) -> u32 {
        let (Self::Breakpoint(number) | Self::Watchpoint(number)) = self;
        number
    }
}

/// Takes the debugger's events, in wire order, on the thread that reads them.
pub type EventSink = Box<dyn Fn(Event) + Send + Sync>;
/// Called with the program's pid while the debugger may be holding a new child of it.
pub type ForkHook = Arc<dyn Fn(Pid) + Send + Sync>;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// Several threads can have a reason at one stop.
    Stopped(Vec<Halt>),
    /// The program runs, though we did not ask for it.
    Resumed,
    Exited(Exit),
    Died(Death),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Halt {
    pub thread: ThreadId,
    pub pc: u64,
    pub reason: Reason,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    /// Every breakpoint at the pc, or one watchpoint.
    Hit(Vec<NativeId>),
    /// The step is complete.
    Done {
        returned: Option<String>,
    },
    Signal(String),
    /// Our recorder has taken it back, to just before an instruction or an access that was waited for.
    WentBack {
        accessed: Option<u64>,
    },
    /// Nothing that concerns the user, such as a fork.
    Incidental,
    Other(Anomaly),
}

#[derive(Debug, Clone)]
pub struct Identity {
    pub kind: DebuggerKind,
    pub path: PathBuf,
    /// Such as `GDB 13.1`.
    pub label: String,
    /// What the debugger said of an init file that failed. It starts all the same.
    pub init_file_failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NativeBreakpoint {
    pub id: NativeId,
    pub enabled: bool,
    pub description: String,
    pub condition: Option<String>,
    /// Commands, an ignore count or a thread, which only a raw command can give it.
    pub has_commands: bool,
    pub sites: Vec<BreakpointSite>,
}

/// A value in the debugger's own words.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct TextValue {
    pub text: String,
    pub type_name: Option<String>,
    pub address: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub text: String,
}

pub enum Code {
    /// At least the instruction at the address.
    At(u64),
    /// The function that holds the address, or the instructions from it on.
    Around(u64),
}

/// What became of a raw command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RawOutcome {
    Finished {
        output: String,
        selected: Option<FrameRef>,
    },
    Resumed {
        output: String,
    },
    /// The command would start the program. That is left to the caller, who owns its streams.
    WantsRun {
        args: Option<String>,
        stop_at_entry: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StubKind {
    Foreign,
    /// Its program is ours, and on this machine.
    Recorder,
    /// The same, and it runs inside this process, which is Valgrind's.
    Valgrind(Pid),
}

/// What a debugger is started with.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub env: Environment,
    pub init_file: Option<PathBuf>,
    /// Where LLDB's Python may keep what it has compiled.
    pub bytecode_cache: Option<PathBuf>,
    /// For all that it launches.
    pub confinement: Option<Confinement>,
}
