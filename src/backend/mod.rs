//! The debuggers, behind one trait of primitives. Both are child processes that we expect to hang or crash.

pub mod discovery;
pub mod gdb;
pub mod lldb;
mod wire;

use crate::model::*;
use crate::os::Supervised;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The debugger's own number for a breakpoint or watchpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NativeId {
    Breakpoint(u32),
    Watchpoint(u32),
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
    /// Nothing that concerns the user, such as a fork.
    Incidental,
    Other(Anomaly),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Continue,
    Over,
    Into,
    Out,
    InstructionOver,
    InstructionInto,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Gdb,
    Lldb,
}

#[derive(Debug, Clone)]
pub struct Identity {
    pub kind: Kind,
    /// Such as `GDB 13.1`.
    pub label: String,
    /// What went wrong while starting, without stopping it.
    pub warning: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NativeBreakpoint {
    pub id: NativeId,
    pub enabled: bool,
    pub description: String,
    pub condition: Option<String>,
    /// Commands, an ignore count or a thread, which only a raw command can give it.
    pub has_commands: bool,
    pub sites: Vec<Site>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Site {
    pub address: u64,
    pub function: Option<String>,
    pub place: Option<Place>,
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
    /// A few instructions from the address on.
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

pub trait Backend: Send + Sync {
    fn identity(&self) -> &Identity;
    fn process(&self) -> &Supervised;
    /// Closes the debugger's input. It detaches or kills as is fitting, and goes.
    fn hang_up(&self);

    fn load(&self, program: &Path) -> Result<()>;
    /// From now on reads detached debug info. `files` has that of the modules that are loaded.
    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()>;
    /// The program that a launch would start. It changes when the program calls `exec`.
    fn loaded_program(&self) -> Option<PathBuf>;
    /// Returns the thread that the core file names first.
    fn load_core(&self, core: &Path) -> Result<ThreadId>;
    fn launch(&self, invocation: &Invocation) -> Result<Pid>;
    /// Leaves the process stopped, with no event.
    fn attach(&self, pid: Pid) -> Result<ThreadId>;
    /// Has the debugger itself wait for a program called `name`, and attach to it. Returns false if it cannot.
    fn await_process(&self, name: &str) -> Result<bool>;
    /// The awaited process, once it has been stopped. No event of that stop follows.
    fn awaited_process(&self) -> Result<Option<(Pid, ThreadId)>>;
    fn connect(&self, address: &str) -> Result<(Pid, ThreadId)>;
    fn detach(&self) -> Result<()>;
    /// Forgets a process that was killed or has ended. No event of it follows.
    fn discard_process(&self) -> Result<()>;

    /// Returns once accepted. The stop is an event.
    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()>;
    /// For a process that no signal of ours can reach.
    fn interrupt(&self);
    /// Keeps the signal that stopped `thread` from reaching the program.
    fn discard_signal(&self, thread: ThreadId, signal: &str) -> Result<()>;
    /// Until this is called with `None`, resumes leave the other threads stopped.
    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()>;
    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()>;
    /// Fails with the reason where the debugger cannot record.
    fn check_can_record(&self) -> Result<()>;
    fn start_recording(&self) -> Result<()>;
    /// Switches off the debugger's own handling of sanitizer reports.
    fn ignore_sanitizers(&self) -> Result<()>;

    /// A location that does not exist yet gives a breakpoint with no sites.
    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint>;
    /// `size` is 1, 2, 4 or 8, and `address` a multiple of it.
    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId>;
    fn enable(&self, id: NativeId, enabled: bool) -> Result<()>;
    fn delete(&self, id: NativeId) -> Result<()>;
    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>>;

    fn threads(&self) -> Result<Vec<Thread>>;
    /// Fewer than `count` means that the stack ends there.
    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>>;
    /// The low 64 bits of each register. `pc` and `sp` work on every processor.
    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>>;
    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>>;
    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()>;
    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo>;
    /// As many of the bytes as can be read, without the debugger's breakpoints in them.
    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>>;
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()>;
    fn mappings(&self) -> Result<Vec<Mapping>>;
    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>>;

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>>;
    /// A call that hangs or crashes is unwound. With no frame, only static data can be named.
    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue>;
    /// The object as a formatter shows it, or `None` if its type has no formatter.
    fn format_object(&self, type_name: &str, address: u64) -> Option<String>;
    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome>;
    /// What the user's own breakpoint commands have printed since the last call.
    fn take_printed(&self) -> String;
}

/// What a debugger is started with.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub env: Environment,
    pub init_file: Option<PathBuf>,
}

/// Signals that programs use routinely. The debugger passes them on unseen, since each stop costs a millisecond.
const QUIET_SIGNALS: [&str; 7] = ["SIGALRM", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGURG", "SIGIO", "SIGCONT"];

/// Whether `word` is `command` or an abbreviation of it at least `shortest` long.
fn abbreviates(word: &str, command: &str, shortest: usize) -> bool {
    word.len() >= shortest && command.starts_with(word)
}

fn call_timed_out(limit: Duration) -> Error {
    Error::Refused(format!(
        "the evaluation did not finish in {} s and was abandoned; the frame is as it was. A larger `timeout` gives it longer",
        limit.as_secs_f64()
    ))
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(hex: &str) -> Vec<u8> {
    hex.as_bytes().chunks(2).map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}
