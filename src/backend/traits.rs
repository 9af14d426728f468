//! What a debugger can do, in small parts. Run control sees only a [`Debuggee`], so a fake can stand in for it.

use super::data::{Code, ForkHook, Identity, Instruction, NativeBreakpoint, NativeId, RawOutcome, StubKind, TextValue};
use crate::model::{
    Access, Frame, FrameRef, Invocation, Location, Mapping, Motion, Pid, Result, SignalInfo, Term, Thread, ThreadId,
    Variable,
};
use crate::os::Supervised;
use crate::platform::Platform;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub trait Execution {
    /// Returns once accepted. The stop is an event.
    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()>;
    /// For a process that no signal of ours can reach.
    fn interrupt(&self);
    /// Keeps the signal that stopped `thread` from reaching the program.
    fn discard_signal(&self, thread: ThreadId, signal: &str) -> Result<()>;
    /// Until this is called with `None`, resumes leave the other threads stopped.
    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()>;
    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo>;
    fn detach(&self) -> Result<()>;
    /// Forgets a process that was killed or has ended. No event of it follows.
    fn discard_process(&self) -> Result<()>;
    /// Fails with the reason where the debugger cannot record.
    fn recorder(&self) -> Result<&dyn Recorder>;
}

pub trait Recorder {
    fn start_recording(&self) -> Result<()>;
}

pub trait Breakpoints {
    /// A location that does not exist yet gives a breakpoint with no sites.
    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint>;
    /// At an address of the program that lies so far from `main`, wherever a run comes to load that.
    fn set_breakpoint_in_program(&self, address: u64, _from_main: i64) -> Result<NativeBreakpoint> {
        self.set_breakpoint(&Location::Address(address))
    }
    /// `size` is 1, 2, 4 or 8, and `address` a multiple of it.
    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId>;
    fn enable(&self, id: NativeId, enabled: bool) -> Result<()>;
    fn delete(&self, id: NativeId) -> Result<()>;
    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>>;
    /// `None` where a test of the debugger's own is no faster than a stop.
    fn filters(&self) -> Option<&dyn Filters> {
        None
    }
}

/// The debugger tests a term at each pass of a breakpoint, and reports few of those at which it is 0.
pub trait Filters {
    fn can_test(&self, term: &Term, platform: Platform) -> bool;
    /// With a term for each site.
    fn set_filter(&self, id: NativeId, terms: &[(u64, Term)], platform: Platform) -> Result<()>;
    fn remove_filter(&self, id: NativeId) -> Result<()>;
    /// Those that were not reported, since it was set.
    fn filtered_passes(&self, id: NativeId) -> Result<u64>;
}

pub trait Inspection {
    fn threads(&self) -> Result<Vec<Thread>>;
    /// Fewer than `count` means that the stack ends there.
    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>>;
    /// The low 64 bits of each register. `pc` and `sp` work on every processor.
    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>>;
    /// A hint that these two will be asked for next, so that the debugger can work on them meanwhile.
    fn foresee(&self, _thread: ThreadId, _frames: usize, _registers: &[&str]) {}
    /// Up to 128 bits of one.
    fn whole_register(&self, frame: FrameRef, name: &str) -> Result<Option<u128>>;
    /// Takes the same names as [`Self::registers`].
    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()>;
    /// As many of the bytes as can be read, without the debugger's breakpoints in them.
    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>>;
    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()>;
    fn mappings(&self) -> Result<Vec<Mapping>>;
}

pub trait Evaluation {
    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>>;
    /// A call that hangs or crashes is unwound. With no frame, only static data can be named.
    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue>;
    /// The object as a formatter shows it, or `None` if its type has no formatter.
    fn format_object(&self, type_name: &str, address: u64) -> Option<String>;
}

/// A program under a debugger, however it came to be there.
pub trait Debuggee: Execution + Breakpoints + Inspection + Evaluation + Send + Sync {}

impl<T: Execution + Breakpoints + Inspection + Evaluation + Send + Sync> Debuggee for T {}

/// The ways in which a debugger comes by a program.
pub trait Loading {
    fn load(&self, program: &Path) -> Result<()>;
    /// For the programs that are loaded from now on.
    fn keep_index_in(&self, folder: Option<&Path>) -> Result<()>;
    /// From now on reads detached debug info. `files` has that of the modules that are loaded.
    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()>;
    /// The program that a launch would start. It changes when the program calls `exec`.
    fn loaded_program(&self) -> Option<PathBuf>;
    /// Returns the thread that the core file names first.
    fn load_core(&self, core: &Path) -> Result<ThreadId>;
    fn launch(&self, invocation: &Invocation) -> Result<Pid>;
    /// Leaves the process stopped, with no event.
    fn attach(&self, pid: Pid) -> Result<ThreadId>;
    fn connect(&self, address: &str, kind: StubKind) -> Result<(Pid, ThreadId)>;
    /// What the debugger calls this machine, if a stub has to call it the same to be taken for local.
    fn host_triple(&self) -> Result<Option<String>>;
    /// `None` if the debugger cannot itself wait for a program to start.
    fn waiter(&self) -> Option<&dyn Waiter>;
}

pub trait Waiter {
    /// Has the debugger wait for a program called `name`, and attach to it.
    fn await_process(&self, name: &str) -> Result<()>;
    /// The awaited process, once it has been stopped. No event of that stop follows.
    fn awaited_process(&self) -> Result<Option<(Pid, ThreadId)>>;
}

/// What is shown in the debugger's own notation.
pub trait Console {
    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome>;
    /// What the user's own breakpoint commands have printed since the last call.
    fn take_printed(&self) -> String;
    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>>;
    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>>;
}

/// What applies only to a process on this machine.
pub trait LocalProcess {
    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()>;
    /// Switches off the debugger's own handling of sanitizer reports.
    fn ignore_sanitizers(&self) -> Result<()>;
}

pub trait Backend: Debuggee + Loading + Console + LocalProcess {
    fn identity(&self) -> &Identity;
    fn process(&self) -> &Supervised;
    /// Closes the debugger's input. It detaches or kills as is fitting, and goes.
    fn hang_up(&self);
}
