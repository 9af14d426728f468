//! The words for why a breakpoint is not compiled into the program.

use crate::model::PatchError;
use std::fmt;

impl fmt::Display for PatchError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disabled => out.write_str("--no-code-patching is set"),
            Self::Unsupported => out.write_str("that needs Linux on x86-64"),
            Self::Attached => out.write_str("a process that we attached to is never patched"),
            Self::Recording => out.write_str("the run is being recorded"),
            Self::NotInCode => out.write_str("it is no place in the code"),
            Self::EditedByRawCommand => out.write_str("a raw command has added to it"),
            Self::InCleanUp => out.write_str("the debugger has put it in clean-up code"),
            Self::TooLarge => out.write_str("it has too many places or values"),
            Self::TooMany(limit) => {
                write!(out, "{limit} breakpoints have been compiled in this run, which is the limit")
            }
            Self::Gone => out.write_str("it is gone"),
            Self::NoPlace => out.write_str("it has no place"),
            Self::OnlyDebuggerReads(expression) => write!(out, "only the debugger can read `{expression}`"),
            Self::NoThreadId => out.write_str("this C library or debugger does not show where a thread keeps its id"),
            Self::Unfit(why) => why.fmt(out),
            Self::LogsWithCount => out.write_str("it logs, and is temporary or still has hits to ignore"),
            Self::WatchpointSet => out.write_str("a watchpoint is set, which the added code would set off"),
            Self::CoversBreakpoint => out.write_str("another breakpoint is in the code that it would replace"),
            Self::LeavesEveryPass => out.write_str(
                "its compiled code leaves every pass to the server, as for a long text or a function that writes memory",
            ),
            Self::TypesDiffer => out.write_str("its values have different types at its places"),
            Self::ThreadInTheWay => out
                .write_str("a thread is in the code that it would replace, or may return there from a signal handler"),
            Self::DebuggersBreakpoint => out.write_str("the debugger has a breakpoint of its own there"),
            Self::CodeChanged => out.write_str("the program's code is not as in its file"),
            Self::LibraryChanged => {
                out.write_str("a library with that line was loaded or unloaded since; a new breakpoint is compiled afresh")
            }
            Self::NoRoom => {
                out.write_str("the program has a seccomp filter of its own, or no memory is free near its code")
            }
            Self::NoCLibrary => out.write_str("the C library was not found"),
            Self::UnusualCLibrary => out.write_str("the C library is unusual"),
            Self::NoFile(words) => write!(out, "cannot make a file: {words}"),
            Self::CodeNotWritten(words) => write!(out, "its code cannot be written: {words}"),
            Self::RegistersUnreadable => out.write_str("the registers cannot be read"),
            Self::KeptFromSystemCall => out.write_str("signals kept the program from a system call"),
            Self::SystemCallFailed(number) => write!(out, "system call {number} failed in the program"),
            Self::ArenaFull => out.write_str("there is no room for more compiled code"),
        }
    }
}
