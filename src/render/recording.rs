//! Why our own recorder cannot go on.

use super::advice::{LAUNCH_RECORDING, ToolName};
use crate::model::{ReplayFailure, Unrecordable};
use std::fmt;

impl fmt::Display for Unrecordable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { name, request: None } => write!(out, "the system call {name} cannot be recorded"),
            Self::Call { name, request: Some(request) } => {
                write!(out, "{name} with the request {request:#x} cannot be recorded")
            }
            Self::SharedMemory => out.write_str("the program shares memory with another process"),
            Self::HugeMapping => out.write_str("the program has mapped more memory than can be kept"),
            Self::Limit(bytes) => {
                write!(out, "its log is at the limit of {} MiB, which --recording-limit sets", bytes >> 20)
            }
            Self::Killed => out.write_str("the program was killed after the last checkpoint"),
            Self::Failed(words) => write!(out, "its log cannot be written: {words}"),
        }
    }
}

impl fmt::Display for ReplayFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Diverged(address) => write!(
                out,
                "the replay differs from the recording near {address:#x}, so it gives no answer; the program may use \
                 something that is not recorded. {} catches the next write",
                ToolName::SetWatchpoint
            ),
            Self::FileChanged(path) => {
                write!(
                    out,
                    "{} was overwritten after the program mapped it; record again with {LAUNCH_RECORDING}",
                    path.display()
                )
            }
            Self::Stuck => out.write_str("the recorder has lost control of a process"),
            Self::Killed => write!(
                out,
                "a copy of the program that the recording needs was killed from outside; record again with {LAUNCH_RECORDING}"
            ),
            Self::System(words) => write!(out, "the recorder has failed: {words}"),
            Self::Interrupted => out.write_str("time ran out before the replay got there, or it was interrupted"),
            Self::Gone(words) => write!(out, "the recorder has ended: {}", words.join("; ")),
            Self::TooMuchCode => out.write_str("the program runs more code than a replay can follow"),
            Self::NotStarted => out.write_str("the program cannot be started"),
            Self::OtherProcessor => out.write_str("only programs for x86-64 can be recorded"),
        }
    }
}
