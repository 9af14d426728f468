//! The words for an investigation that has no answer.

use crate::investigate::second_run::Diverged;
use crate::investigate::second_run::Divergence;
use crate::model::{CannotConfine, InvestigationError, Trespass};
use crate::render::advice::LAUNCH_RECORDING;
use crate::render::advice::ToolName::{RawCommand, SetWatchpoint, Stop};
use crate::render::history::what_may_differ;
use crate::render::words::{CONFINED, count};
use std::fmt;

impl fmt::Display for InvestigationError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instead = format!("use {SetWatchpoint} to catch the next write");
        match self {
            Self::BeyondStack { thread, start } => write!(out, "thread {thread} has no frame {start}"),
            Self::SymbolsUnread => write!(
                out,
                "symbols are not searched in programs for this processor; use {RawCommand} with `info functions` (GDB) or `image lookup -r -n` (LLDB)"
            ),
            Self::PatternTooLarge(why) => write!(out, "the pattern is too large: {why}"),
            Self::Untraceable { location, why } => write!(out, "cannot trace {location}: {why}"),
            Self::NotInProgram(why) => why.fmt(out),
            Self::ComparisonEnded => write!(out, "the comparison was ended by {Stop}"),
            Self::NotAPlaceInCode(typed) => write!(out, "this needs a function or a line, and `{typed}` is neither"),
            Self::PathsNeedRecorder => out.write_str(
                "the place is found from recordings, which need x86-64 Linux and a program without ASan or TSan; give location and expressions",
            ),
            Self::NoCodeOfYours => {
                out.write_str("the program has no debug info, so none of its code can be followed; build it with -g")
            }
            Self::TooManyFunctions(most) => write!(out, "the program has over {most} functions, which is too many to trap; use {LAUNCH_RECORDING}, or lines=true"),
            Self::NotYourFunction => {
                out.write_str("only calls of your own functions are followed, and none that was inlined; name one in `function`")
            }
            Self::NoSuchCall { calls, may_be_inlined } => {
                write!(out, "the run has {} of that function", count(*calls, "call"))?;
                out.write_str(if *may_be_inlined { ", not counting those that were inlined" } else { "" })
            }
            Self::NoSuchMatch { matches, calls, is_whole: true } => {
                write!(out, "the condition holds for {matches} of the run's {}", count(*calls, "call"))
            }
            Self::NoSuchMatch { matches, calls, is_whole: false } => write!(
                out,
                "the condition holds for {matches} of the first {}, and then time ran out or it was interrupted",
                count(*calls, "call")
            ),
            Self::NoSuchOperand { wanted, known } if known.is_empty() => {
                write!(out, "the computation has no operand to follow, such as `{wanted}`")
            }
            Self::NoSuchOperand { wanted, known } => {
                write!(out, "the computation has no operand `{wanted}`; it has {}", known.join(", "))
            }
            Self::NoSuchPass { location, pass } => {
                write!(out, "the recording has fewer than {} of {location}", count(*pass, "hit"))
            }
            Self::NoKnownHeap => out.write_str(
                "no heap of glibc's malloc was found, and only that is read, in 64-bit Linux programs. This one has another allocator, as under a sanitizer or check_memory, or has allocated nothing yet",
            ),
            Self::NotPaused => out.write_str("the program is not paused"),
            Self::NotLaunchedHere => {
                write!(
                    out,
                    "this needs a second run, and this process was not launched here; in a live process, {instead}"
                )
            }
            Self::UnderValgrind => {
                write!(out, "this needs a second run, which is not made under check_memory; use {LAUNCH_RECORDING}")
            }
            Self::AddressesRandomised => write!(
                out,
                "addresses differ from run to run here, since their randomisation cannot be switched off; {instead}"
            ),
            Self::StopNotRepeatable => write!(
                out,
                "a second run cannot find this stop again, since the way here had an interrupt, a raw resume or a reverse step; {LAUNCH_RECORDING} keeps the history of any stop, or {instead}"
            ),
            Self::TooMuchInput => write!(out, "too much was typed into the program to replay it; {instead}"),
            Self::Rebuilt => out.write_str("the program was rebuilt since this run began; run it again first"),
            Self::CannotConfine(why) => {
                let why = match why {
                    CannotConfine::OtherSystem => "that is done only on 64-bit Linux and Windows".to_owned(),
                    CannotConfine::OldKernel => "that needs Linux 5.9".to_owned(),
                    CannotConfine::Refused(words) => format!("the system refuses a seccomp listener ({words})"),
                };
                write!(
                    out,
                    "this needs a second run, which must be kept from changing your files, and {why}; {instead}"
                )
            }
            Self::SecondRunTrespassed(trespass) => write!(
                out,
                "this needs a second run, which was ended before it could {trespass}. Nothing outside it was touched; use {SetWatchpoint} in a new run"
            ),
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

impl fmt::Display for Trespass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contact(Some(address)) => write!(out, "contact {address}"),
            Self::Contact(None) => out.write_str("contact another process"),
            Self::Listen(Some(address)) => write!(out, "listen at {address}"),
            Self::Listen(None) => out.write_str("listen for other processes"),
            Self::Signal(target @ ..0) => write!(out, "signal other processes (kill {target})"),
            Self::Signal(process) => write!(out, "signal process {process}"),
            Self::Special(path) => write!(out, "use {}, of which no copy can be made", path.display()),
            Self::UseCopy(path) => write!(out, "run or enter {}, which it had only as a copy", path.display()),
            Self::TooLargeToCopy(path) => write!(out, "change {}, since its copies would pass 1 GiB", path.display()),
            Self::SystemCall(name) => write!(out, "call {name}"),
            Self::Unwatched(name) => write!(out, "call {name} unseen, since the debugger does not find that function"),
            Self::ForeignCall => out.write_str("call the system as a 32-bit program, which cannot be checked"),
            Self::Unreadable => out.write_str("go on with its memory closed to us, which leaves its calls unchecked"),
        }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AskedForInput => out.write_str("asked for more input"),
            Self::Ended(Some(exit)) => exit.fmt(out),
            Self::Ended(None) => out.write_str("ended"),
            Self::StoppedElsewhere { function } => write!(out, "stopped elsewhere, in {function}"),
            Self::OtherValue { found, expected } => {
                write!(out, "came to the same stop with the value {found}, not {expected}")
            }
            Self::OtherHeap => out.write_str("came to the same stop with another block at that address"),
        }
    }
}

impl fmt::Display for Diverged {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the program ran again, {CONFINED}, and did not do the same: it {}. ", self.how)?;
        if let Some(used) = what_may_differ(&self.second_run) {
            write!(out, "It used {used}. ")?;
        }
        write!(
            out,
            "It is not deterministic, or was changed through the debugger, so there is no history to give; use {SetWatchpoint} in a new run"
        )
    }
}
