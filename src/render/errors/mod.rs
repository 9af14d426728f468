//! The words for each error: the cause and, where there is one, the remedy.

mod backend;
mod input;
mod inspection;
mod investigation;
mod unfit;

use crate::model::Error;
use std::fmt;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(text) | Self::Debugger(text) => out.write_str(text),
            Self::Died(death) => death.fmt(out),
            Self::Cancelled => out.write_str("the call was cancelled"),
            Self::Backend(error) => error.fmt(out),
            Self::Input(error) => error.fmt(out),
            Self::Inspection(error) => error.fmt(out),
            Self::Investigation(error) => error.fmt(out),
        }
    }
}
