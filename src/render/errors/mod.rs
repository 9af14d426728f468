//! The words for each error: the cause and, where there is one, the remedy.

mod backend;
mod breakpoint;
mod input;
mod inspection;
mod investigation;
mod patch;
mod program;
mod run;
mod testing;
mod unfit;

use crate::model::Error;
use std::fmt;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Debugger(text) => out.write_str(text),
            Self::Died(death) => death.fmt(out),
            Self::Cancelled => out.write_str("the call was cancelled"),
            Self::Backend(error) => error.fmt(out),
            Self::Breakpoint(error) => error.fmt(out),
            Self::Patch(error) => error.fmt(out),
            Self::Program(error) => error.fmt(out),
            Self::Replay(error) => error.fmt(out),
            Self::Run(error) => error.fmt(out),
            Self::Test(error) => error.fmt(out),
            Self::NotAcquired(acquisition, cause) => program::not_acquired(out, acquisition, cause),
            Self::Input(error) => error.fmt(out),
            Self::Inspection(error) => error.fmt(out),
            Self::Investigation(error) => error.fmt(out),
        }
    }
}
