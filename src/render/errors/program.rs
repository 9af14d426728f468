//! The words for a program that cannot be loaded, launched or attached to.

use crate::model::{Acquisition, Error, FileProblem, MemcheckFailure, ProgramError};
use crate::render::advice::ToolName::{AttachChild, CreateInstance, Load, SendInput};
use crate::render::words::suggestion;
use std::fmt;
use std::path::Path;

fn bad_file(out: &mut fmt::Formatter<'_>, path: &Path, problem: &FileProblem) -> fmt::Result {
    let path = path.display();
    match problem {
        FileProblem::Missing { similar } => {
            write!(out, "there is no file {path}; build it, or give its full path{}", suggestion(similar))
        }
        FileProblem::Folder => write!(out, "{path} is a folder; name the executable in it"),
        FileProblem::NotRegular => write!(out, "{path} is not a regular file; name the executable"),
        FileProblem::Unreadable => write!(out, "cannot read {path}; check that it exists and is readable"),
        FileProblem::NotExecutable => {
            write!(out, "{path} is not an executable; compile and link it with -g, and name the result")
        }
        FileProblem::Core => {
            write!(out, "{path} is a core file; give it as core_file, along with the program that made it")
        }
        FileProblem::CutShort => write!(out, "{path} is cut short; build or copy it again"),
        FileProblem::NoPermission if cfg!(windows) => {
            write!(out, "{path} cannot be run, since its name does not end in .exe")
        }
        FileProblem::NoPermission => write!(out, "{path} may not be executed; run `chmod +x` on it"),
    }
}

impl fmt::Display for ProgramError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadFile(path, problem) => bad_file(out, path, problem),
            Self::MissingInterpreter(name) => write!(out, "the script's interpreter {name} does not exist"),
            Self::TooManyScripts(name) => write!(out, "the script's interpreter {name} is one script too many"),
            Self::MissingLoader { program, loader } => write!(
                out,
                "{program} needs the loader {}, which is missing; it was built for another system",
                loader.display()
            ),
            Self::NoneLoaded => write!(out, "no program is loaded; call {Load}"),
            Self::BadFolder(folder) => write!(out, "cwd {} is not a folder", folder.display()),
            Self::InputGivenTwice => out.write_str("give the input once: as stdin, as stdin_file, or with `<` in args"),
            Self::BadInputFile(file) => write!(out, "the input {} is not a file", file.display()),
            Self::CannotFollow => {
                write!(
                    out,
                    "follow_children needs Windows, or Linux on x86-64 or AArch64; here, use {CreateInstance} or {AttachChild}"
                )
            }
            Self::CannotCheckMemory(why) => why.fmt(out),
            Self::CannotShuffle => out.write_str(
                "thread orders are tried under our own recorder, which needs x86-64 Linux and a program without ASan or TSan; use repeat alone",
            ),
            Self::NoTerminals => out.write_str("terminal needs Linux or macOS; on Windows, leave it out"),
            Self::TerminalWithOtherStreams => write!(
                out,
                "with terminal, all three streams are the terminal; leave out stdin, stdin_file, < and >, and type with {SendInput}"
            ),
            Self::InputNotStored { words } => write!(out, "cannot store the input: {words}"),
            Self::NoStreams { words } => write!(out, "cannot set up the streams of the program: {words}"),
            Self::CannotTrace(obstacle) => write!(out, "cannot start the program: {obstacle}"),
            Self::NoSuchProcess(pid) => write!(out, "there is no process {pid}; it may have ended"),
            Self::OwnProcess(pid) => {
                write!(out, "process {pid} is this server or what started it, and pausing it could stop all replies")
            }
            Self::AlreadyDebugged(pid, Some(id)) => {
                write!(out, "process {pid} is already traced, by debugger #{id}; use debugger_id={id}")
            }
            Self::AlreadyDebugged(pid, None) => {
                write!(out, "process {pid} is already traced, by a followed child's debugger")
            }
            Self::EndedBeforeAttach(process) => write!(out, "{process} ended before the debugger could attach"),
            Self::BadRemoteAddress => out.write_str(
                "remote must be HOST:PORT, such as localhost:1234, or a socket's absolute path without blanks",
            ),
            Self::CoreNotOpened { path, words } => write!(out, "cannot open the core file {}: {words}", path.display()),
            Self::CoreUnreadable(path) => write!(
                out,
                "the core file {} is cut short, so that it has no list of threads",
                path.display()
            ),
            Self::NotACore(path) => write!(
                out,
                "{} is not a core file; one from systemd must be unpacked with `coredumpctl dump -o FILE`",
                path.display()
            ),
            Self::MinidumpNeedsLldb => out.write_str("GDB cannot open a minidump; use backend=\"lldb\""),
            Self::CoreNamesNoProgram => out.write_str("the core file does not name its program; give it"),
        }
    }
}

pub(super) fn not_acquired(out: &mut fmt::Formatter<'_>, acquisition: &Acquisition, cause: &Error) -> fmt::Result {
    match acquisition {
        Acquisition::Launch { printed } => {
            write!(out, "cannot start the program: {} {}", cause.to_string().trim(), printed.join(" "))
        }
        Acquisition::Attach { process, obstacle } => {
            write!(out, "cannot attach to {process}: {obstacle}. The debugger said: {cause}")
        }
        Acquisition::Connect { address, debugger } => write!(
            out,
            "cannot debug through {address} with {debugger}: {cause}. Check that the stub listens there; \
             gdbserver needs backend=\"gdb\", and lldb-server backend=\"lldb\""
        ),
    }
}

impl fmt::Display for MemcheckFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::OtherSystem => "check_memory uses Valgrind, which is driven only on Linux; build with -fsanitize=address",
            Self::NotInstalled => {
                "check_memory needs valgrind and its vgdb on PATH; install the package valgrind, as with `apt-get install valgrind` or `dnf install valgrind`"
            }
            Self::Sanitized => "the program has a sanitizer, which cannot run under Valgrind; launch it without check_memory",
            Self::Wrapper => "check_memory needs the program itself, not a script or tool that starts it",
            Self::Static => "Valgrind cannot watch the heap of a program that is linked statically; link it without -static",
            Self::Combined => {
                "check_memory cannot be combined with record, shuffle_threads, seed or follow_children; make a run for each"
            }
            Self::NotStarted(words) => {
                return write!(out, "Valgrind could not start the program; a newer one may. Or build with -gdwarf-4, which older ones need for Clang, or with -fsanitize=address. {}", words.join(" "));
            }
        })
    }
}
