//! The words for a debugger that does not start or answer.

use crate::model::{BackendError, Death};
use std::fmt;

impl fmt::Display for BackendError {
    fn fmt(&self, _out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl fmt::Display for Death {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LastWords(words) => out.write_str(words),
            Self::Frozen(time) => write!(out, "it gave no answer for {:.0} s, so it was killed", time.as_secs_f64()),
            Self::ShutDown => out.write_str("it was shut down"),
            Self::Gone => out.write_str("it is gone"),
        }
    }
}
