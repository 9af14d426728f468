//! The words for how a process ended, and for a stop that has no ordinary cause.

use super::advice::ToolName::{Attach, Run};
use crate::model::{Aftermath, Anomaly, Ending, Exit};
use std::fmt;

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(out, "exited with code {code}"),
            Self::Signal(name) => write!(out, "killed by {name}"),
            Self::Other(ending) => ending.fmt(out),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed => out.write_str("the process was killed"),
            Self::LostByDebugger(words) => write!(out, "the debugger lost the process: {words}"),
            Self::TracerDied => out.write_str("the debugger lost the process: its tracer died"),
            Self::Unreported => out.write_str("the process ended, and the debugger missed how"),
            Self::DuringLeakCheck => out.write_str("exited during its leak check, with a code that we could not see"),
            Self::Replaced => out.write_str("the run was ended"),
            Self::NotCaught(error) => write!(out, "the process was not caught: {error}"),
            Self::DebuggerDied(death, aftermath) => write!(out, "the debugger died: {death}. {aftermath}"),
        }
    }
}

impl fmt::Display for Aftermath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ProgramEnded => {
                write!(out, "The program was ended; {Run} starts a new debugger with the same breakpoints")
            }
            Self::NoProcess => out.write_str("The next call starts a new one with the same breakpoints"),
            Self::CoreClosed => out.write_str("Open the core file again"),
            Self::AlreadyEnded => out.write_str("The process has ended too"),
            Self::Repaired => write!(
                out,
                "The process is on its own now, with the breakpoints taken out of it; {Attach} takes it again"
            ),
            Self::AtRisk => out.write_str(
                "The process is on its own now, and will crash if it reaches a breakpoint that was left in it",
            ),
        }
    }
}

impl fmt::Display for Anomaly {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(words) => out.write_str(words),
            Self::EdgeOfRecording => out.write_str("reached the edge of the recording"),
            Self::LastRecorded => {
                out.write_str("went back to the last moment that was recorded, over all that came after it")
            }
            Self::BackInPresent => {
                out.write_str("reached the end of the recording, and went on to where the program is now")
            }
            Self::ReplayFailed(failure) => failure.fmt(out),
            Self::RecordingFailed(words) => {
                write!(out, "the recording cannot go on (it ends at a new thread or an unknown instruction): {words}")
            }
            Self::Bug => out.write_str("the server hit a bug of its own at this stop, which its log shows"),
            Self::CannotGoOn(error) => write!(out, "cannot go on: {error}"),
        }
    }
}
