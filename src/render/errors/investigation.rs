//! The words for an investigation that has no answer.

use crate::investigate::history::Divergence;
use crate::model::InvestigationError;
use crate::render::advice::ToolName::{RawCommand, SetWatchpoint, Stop};
use std::fmt;

impl fmt::Display for InvestigationError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instead = format!("use {SetWatchpoint} to catch the next write");
        match self {
            Self::BeyondStack { thread, start } => write!(out, "thread {thread} has no frame {start}"),
            Self::SymbolsUnread => write!(
                out,
                "symbols are searched only in x86-64 ELF programs; use {RawCommand} with `info functions` (GDB) or `image lookup -r -n` (LLDB)"
            ),
            Self::PatternTooLarge(why) => write!(out, "the pattern is too large: {why}"),
            Self::Untraceable { location, why } => write!(out, "cannot trace {location}: {why}"),
            Self::ComparisonEnded => write!(out, "the comparison was ended by {Stop}"),
            Self::NotPaused => out.write_str("the program is not paused"),
            Self::NotLaunchedHere => {
                write!(
                    out,
                    "this needs a second run, and this process was not launched here; in a live process, {instead}"
                )
            }
            Self::AddressesRandomised => write!(
                out,
                "addresses differ from run to run here, since their randomisation cannot be switched off; {instead}"
            ),
            Self::StopNotRepeatable => write!(
                out,
                "a second run cannot find this stop again, since the way here had an interrupt, a raw resume or a reverse step; {instead}"
            ),
            Self::TooMuchInput => write!(out, "too much was typed into the program to replay it; {instead}"),
            Self::Rebuilt => out.write_str("the program was rebuilt since this run began; run it again first"),
            Self::SecondRunEnded => write!(out, "the second run was ended by {Stop}"),
            Self::SecondRunStoppedBeforeMain => {
                write!(
                    out,
                    "the second run stopped before main, where its watchpoint would be set; use {SetWatchpoint}"
                )
            }
        }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self {
            Self::AskedForInput => "asked for more input".into(),
            Self::Ended(Some(exit)) => exit.to_string(),
            Self::Ended(None) => "ended".into(),
            Self::StoppedElsewhere { function } => format!("stopped elsewhere, in {function}"),
            Self::OtherValue { found, expected } => {
                format!("came to the same stop with the value {found}, not {expected}")
            }
        };
        write!(
            out,
            "the program ran again, side effects included, and did not do the same: it {how}. It is not deterministic, or was changed through the debugger, so there is no history to give; use {SetWatchpoint} in a new run"
        )
    }
}
