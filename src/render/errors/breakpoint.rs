//! The words for a breakpoint or a watchpoint that cannot be had.

use crate::model::{BreakpointError, Unbound};
use crate::render::advice::ToolName::Disassemble;
use crate::render::words::suggestion;
use std::fmt;

impl fmt::Display for BreakpointError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutputOnlyStops => out.write_str("`output` can only stop, with no condition, count, log or trace; give more of the text, or trace `syscall write`"),
            Self::NoKernelEvents => out.write_str("`syscall` and `output` need a program for Linux on x86-64 or AArch64; name a function, such as fopen or fwrite"),
            Self::NoSuchSystemCall { name, similar } => write!(out, "there is no system call {name}{}", suggestion(similar)),
            Self::TooMany(limit) => write!(out, "there are {limit} breakpoints, which is the limit; delete some"),
            Self::LineWithoutFile(line) => write!(out, "which file is line {line} in? Write it as FILE:{line}"),
            Self::FileWithoutLine(name) => write!(out, "`{name}` is a file; add a line, as in {name}:12"),
            Self::NoCodeAt(address) => write!(out, "there is no code at {address:#x}"),
            Self::NoCodeFromLine { file, line } => {
                write!(out, "the debugger finds no code at or after line {line} of {file}; if you edited it, rebuild")
            }
            Self::InReplacedLibrary(name) => write!(
                out,
                "{name} was replaced after the process loaded it, so a breakpoint in it could damage the code; \
                 restart the process"
            ),
            Self::Unbound(why) => why.fmt(out),
            Self::UntilUnbound { until, why } => write!(out, "cannot run until {until}: {why}"),
            Self::NoSourceLines(location) => write!(out, "{location} has no source lines; use {Disassemble}"),
            Self::NotAGlobal { expression, words } => {
                write!(out, "`{expression}` is not a global; to watch a local, first stop where it exists: {words}")
            }
            Self::WatchTooLarge { expression, size, limit } => write!(
                out,
                "`{expression}` has {size} bytes, and the processor can watch {limit} at most; \
                 watch one member or element of it"
            ),
            Self::WatchRegistersInUse { expression, needed, registers, in_use } => write!(
                out,
                "`{expression}` needs {needed} of the processor's {registers} watch registers, \
                 and {in_use} are in use; delete a watchpoint"
            ),
        }
    }
}

impl fmt::Display for Unbound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InWrapper => out.write_str("the program is a wrapper, and has not started code that has this place"),
            Self::NoFunction { name, similar } => write!(out, "no function `{name}` is loaded{}", suggestion(similar)),
            Self::NoFunctionInFile { name, file } => write!(out, "no function `{name}` is loaded from `{file}`"),
            Self::NoFile { file, similar } => write!(out, "no code from `{file}` is loaded{}", suggestion(similar)),
            Self::NoRuntime => out.write_str("the C++ runtime is not loaded"),
        }
    }
}
