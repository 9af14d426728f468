//! The words for what logpoints and traces record, and for how fast they run.

use crate::model::{Cell, Compilation, LogEntry, text};
use std::fmt;

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(value) => value.fmt(out),
            Err(error) => write!(out, "<{}>", text::clip(&error.to_string(), 120)),
        }
    }
}

impl fmt::Display for LogEntry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Logpoint { place, thread, expressions, values } => {
                let named: Vec<_> =
                    expressions.iter().zip(*values).map(|(name, value)| format!("{name} = {value}")).collect();
                write!(out, "{place} thread {thread}: {}", named.join(", "))
            }
            Self::Trace { hit, thread, values } => write!(out, "{hit} | {thread} | {}", values.join(" | ")),
        }
    }
}

impl fmt::Display for Compilation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compiled => out.write_str("compiled into the program"),
            Self::Partly(why) => write!(out, "partly compiled, so a pass is a stop where the other terms hold: {why}"),
            Self::Refused(why) => write!(out, "not compiled, so each pass is a stop: {why}"),
            Self::AwaitsContinue => out.write_str("not compiled yet; that happens only during a continue"),
            Self::NotHot => out.write_str("not compiled, since it is not hot"),
        }
    }
}
