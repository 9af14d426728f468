//! The debuggers, behind small traits of primitives. Both are child processes that we expect to hang or crash.

mod common;
mod data;
pub mod discovery;
#[cfg(test)]
pub(crate) mod fake;
pub mod gdb;
pub mod lldb;
pub mod memcheck;
mod traits;
mod wire;

pub use data::{
    Code, Event, EventSink, ForkHook, Halt, Identity, Instruction, NativeBreakpoint, NativeId, RawOutcome, Reason,
    Setup, StubKind, TextValue,
};
pub use traits::{
    Backend, Breakpoints, Console, Debuggee, Evaluation, Execution, Filters, Inspection, Loading, LocalProcess,
    Recorder, Waiter,
};
