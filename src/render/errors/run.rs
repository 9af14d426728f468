//! The words for a program that cannot be moved, paused or fed, and for an instance that cannot be had.

use crate::model::{PauseObstacle, RunError};
use crate::render::advice::ToolName::{Continue, Detach, Launch, Run, Stop};
use crate::render::advice::{CONTINUE_BACKWARDS, CONTINUE_RECORDING, LAUNCH_RECORDING};
use std::fmt;

impl fmt::Display for RunError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotPaused(state) => write!(out, "the program is not paused; its state is {}", state.name()),
            Self::NeedsProcess(words) => write!(
                out,
                "the program is not running, so only sizes, constants and globals can be evaluated; \
                 call {Run} with a breakpoint. The debugger said: {words}"
            ),
            Self::CoreCannotRun => write!(
                out,
                "a core file is a snapshot, so nothing in it can run; inspect it, or use {Launch} for a live run"
            ),
            Self::NothingRecorded => {
                write!(out, "nothing is recorded; use {LAUNCH_RECORDING} or {CONTINUE_RECORDING} first")
            }
            Self::NotRecordedThisFar(why) => write!(
                out,
                "the recording ended before this moment, since {why}; {CONTINUE_BACKWARDS} goes to its last moment"
            ),
            Self::CallAmongEmulatedThreads => out.write_str(
                "under check_memory no function is called in a program with threads, since all of them would run; read the members instead",
            ),
            Self::AssignmentInPast => {
                write!(out, "this stop is in the past, which cannot be changed; {Continue} leads back to the present")
            }
            Self::Over => write!(
                out,
                "the program is over; {CONTINUE_BACKWARDS} goes back in its recording, and {Run} starts it again"
            ),
            Self::OutermostFrame(function) => {
                write!(out, "{function} is the outermost frame, so there is nothing to step out to; use {Continue}")
            }
            Self::NotInterrupted(why) => {
                write!(out, "{why}. The interrupt stands, so it pauses as soon as it can; {Stop} ends it")
            }
            Self::NotHeld(why) => write!(out, "{why}. {Stop} ends it"),
            Self::MemoryNotWritten(words) => write!(out, "cannot write to the program: {words}"),
            Self::NoThread(words) => write!(out, "cannot start a thread: {words}"),
            Self::InputNotOurs => {
                out.write_str("this process was not launched here, so its stdin is not ours to write to")
            }
            Self::InputClosed => out.write_str(
                "stdin is closed, or comes from `stdin` or a file; run again without those to type into the program",
            ),
            Self::InputBacklog(bytes) => write!(
                out,
                "the program has yet to read {bytes} bytes, and no more can be queued; pass large input as stdin_file"
            ),
            Self::NoSuchInstance { id, known } => {
                let known: Vec<_> = known.iter().map(|id| format!("#{id}")).collect();
                write!(out, "there is no debugger #{id}; the instances are {}", known.join(", "))
            }
            Self::InstancesInUse(limit) => write!(
                out,
                "all {limit} instances are in use; free one with {Detach}, end all with {Stop}, \
                 or start the server with a larger --max-instances"
            ),
            Self::DebuggerEndedWithProcess => {
                out.write_str("this instance's debugger has ended with its process; attach or launch again")
            }
            Self::NotOursToRerun => {
                write!(out, "this instance did not launch its process, so it cannot run it again; use {Launch}")
            }
        }
    }
}

impl fmt::Display for PauseObstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DebuggerLostTrack => out.write_str(
                "the debugger holds the program and does not report it. LLDB can lose track when the main thread \
                 ends or another calls `exec`; backend=\"gdb\" follows both",
            ),
            Self::InKernel(limit) => {
                write!(out, "the program did not stop within {} s; it may be stuck in the kernel", limit.as_secs())
            }
            Self::BlocksInterrupt(limit) => write!(
                out,
                "the program did not stop within {} s; it may block SIGINT, which a remote stub stops it with",
                limit.as_secs()
            ),
        }
    }
}
