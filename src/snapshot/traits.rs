//! What analysis may ask of a stopped program.

use crate::model::{Frame, FrameRef, FreeLists, Pid, Result, Thread, ThreadId, Variable};
use crate::os::ThreadActivity;
use crate::platform::{Platform, Register};
use crate::symbols::{Modules, Statement, Type};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub trait Snapshot {
    fn platform(&self) -> Platform;

    fn modules(&self) -> &Modules;

    fn pid(&self) -> Option<Pid>;

    /// The process, if the system here can be asked about it.
    fn local_pid(&self) -> Option<Pid> {
        None
    }

    /// As many of the bytes as can be read. A debugger's breakpoints may show in them.
    fn read(&self, address: u64, length: usize) -> Vec<u8>;

    /// As [`Self::read`], but slower, and without breakpoints.
    fn read_code(&self, address: u64, length: usize) -> Result<Vec<u8>>;

    fn threads(&self) -> Result<Vec<Thread>>;

    /// As they were unwound, also below `main`. Fewer than `count` means that the stack ends there.
    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>>;

    /// The low 64 bits.
    fn register(&self, frame: FrameRef, register: Register) -> Option<u64>;

    /// For a register that can be wider than a word.
    fn whole_register(&self, frame: FrameRef, register: Register) -> Option<u128> {
        self.register(frame, register).map(u128::from)
    }

    /// The thread's pc, if that can be had for nothing.
    fn known_pc(&self, thread: ThreadId) -> Option<u64>;

    /// Until the thread moves, its innermost frames are those of the statement, whatever the debugger takes them for.
    fn show_statement(&self, _thread: ThreadId, _statement: Arc<Statement>) {}

    fn shown_statement(&self, _thread: ThreadId) -> Option<Arc<Statement>> {
        None
    }

    /// The debugger's number for the frame. `None` for a call of such a statement that it does not see.
    fn debuggers_frame(&self, frame: FrameRef) -> Option<FrameRef> {
        Some(frame)
    }

    /// Where a thread's control block is, with its thread-locals just below.
    fn thread_pointer(&self, thread: ThreadId) -> Option<u64>;

    /// Those of all threads.
    fn thread_pointers(&self) -> Vec<Option<u64>> {
        self.threads().unwrap_or_default().iter().map(|thread| self.thread_pointer(thread.id)).collect()
    }

    /// The system call that each thread waits in. Empty where the system does not tell.
    fn activity(&self) -> Vec<ThreadActivity>;

    /// What the program can write to, and memory of its own that it has protected. `None` where the system does not tell.
    fn writable_memory(&self) -> Option<Vec<Range<u64>>> {
        None
    }

    /// What `read` gives, which is costly and may be kept for as long as the memory stays as it is.
    fn free_lists(&self, read: &dyn Fn() -> Option<FreeLists>) -> Option<Arc<FreeLists>> {
        read().map(Arc::new)
    }

    /// What `describe` makes of a frame. One report asks for the same few again and again.
    fn described(&self, _thread: ThreadId, frame: Frame, describe: &dyn Fn(Frame) -> Frame) -> Frame {
        describe(frame)
    }

    /// Whether the program came here by running backwards.
    fn is_reversing(&self) -> bool;

    /// Whether the debugger has been left to evaluate something, which may have called a function.
    fn has_asked_debugger(&self) -> bool {
        false
    }

    /// Whether this is a replay of an earlier moment.
    fn is_past(&self) -> bool {
        false
    }

    fn debugger(&self) -> Option<&dyn Debugger>;
}

/// Answers what we cannot work out ourselves.
pub trait Debugger {
    /// The expression may call a function or assign, so registers and frames are read afresh afterwards.
    fn evaluate(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue>;

    /// For an expression that is sure to change nothing.
    fn evaluate_passive(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue>;

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>>;

    /// The object as the debugger shows it. For a class, only if it has a formatter.
    fn format(&self, ty: &Type, address: u64) -> Option<String>;

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()>;
}

/// A value in the debugger's own words.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct DebuggerValue {
    pub text: String,
    pub type_name: Option<String>,
    pub address: Option<u64>,
}
