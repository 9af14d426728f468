//! The words for a debugger that does not start or answer.

use crate::model::{
    Alternative, BackendError, BridgeError, Death, DebuggerKind, RawRefusal, ScriptPlace, StartFailure, StartObstacle,
    TracingObstacle,
};
use crate::render::advice::{self, ToolName};
use std::fmt;

impl fmt::Display for BackendError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWorkingDebugger { tried, failures } => {
                let failures: Vec<String> = failures.iter().map(ToString::to_string).collect();
                write!(out, "no working debugger: {}.", failures.join("; "))?;
                for kind in tried {
                    write!(out, " For {}, {}.", kind.name(), kind.how_to_install())?;
                }
                Ok(())
            }
            Self::CannotSpawn(cause) => write!(out, "cannot start the debugger: {cause}"),
            Self::CannotStartThread(cause) => write!(out, "cannot start a thread: {cause}"),
            Self::CannotWriteScratch(cause) => write!(out, "cannot write to the temporary folder: {cause}"),
            Self::CannotWriteScript(cause) => write!(out, "cannot write the script: {cause}"),
            Self::CannotLinkProgram(cause) => write!(out, "cannot link to the program: {cause}"),
            Self::CannotLinkCore(cause) => write!(out, "cannot link to the core file: {cause}"),
            Self::CannotPrepareLaunch(cause) => write!(out, "cannot prepare the launch: {cause}"),
            Self::NotGdb => out.write_str("it does not answer as GDB does"),
            Self::BrokenPython(death) => write!(out, "its Python does not work ({death})"),
            Self::NoPidOfLaunch => out.write_str("GDB did not say which process it started"),
            Self::BreakpointNotDescribed => out.write_str("GDB did not describe the breakpoint"),
            Self::WatchpointNotDescribed => out.write_str("GDB did not describe the watchpoint"),
            Self::TargetHasNoProcess => out.write_str("the target has no process"),
            Self::CannotRecord => write!(
                out,
                "LLDB cannot record by itself, and this run is not under our recorder; use {}, or {}",
                ToolName::ValueHistory,
                advice::LAUNCH_RECORDING_ON_GDB
            ),
            Self::NoLinesToStepBy => write!(
                out,
                "the code here has no lines and no name to step by; use {}, or instruction=true",
                ToolName::StepOut
            ),
            Self::ShellInExpression => out.write_str("an expression cannot run a shell command"),
            Self::CallBlocked => out.write_str(
                "the call waits in the system, and was abandoned. Values can still be read, but the thread cannot run \
                 until that wait ends; run the program again",
            ),
            Self::EvaluationTimedOut(limit) => write!(
                out,
                "the evaluation did not finish in {} s and was abandoned; the frame is as it was. A larger `timeout` \
                 gives it longer",
                limit.as_secs_f64()
            ),
            Self::CallEndedProgram => out.write_str("the call ended the program"),
            Self::CallUnwound { place, cause, signal } => {
                out.write_str("the call did not return, and was unwound; the frame is as it was. ")?;
                if let Some(place) = place {
                    write!(out, "{place}: ")?;
                }
                match signal {
                    Some(name) => out.write_str(&cause.replace("was signaled", &format!("received {name}"))),
                    None => out.write_str(cause),
                }
            }
            Self::ScriptFailed { place, cause, printed } => {
                write!(out, "{place}: {cause}")?;
                if !printed.is_empty() {
                    write!(out, "\nbefore that it printed:\n{printed}")?;
                }
                Ok(())
            }
            Self::LinesAfterResume => out.write_str("the lines after the resume did not run"),
            Self::Raw(refusal) => refusal.fmt(out),
            Self::Bridge(error) => error.fmt(out),
        }
    }
}

impl fmt::Display for ScriptPlace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(out, "line {line}"),
            Self::Elsewhere(place) => out.write_str(place),
        }
    }
}

impl fmt::Display for BridgeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchThread { number } => write!(out, "there is no thread {number}"),
            Self::NoSuchFrame { index } => write!(out, "there is no frame {index}"),
            Self::NoSuchBreakpoint => out.write_str("there is no such breakpoint"),
            Self::CannotSetBreakpoint => out.write_str("LLDB cannot set a breakpoint there"),
            Self::CannotSetRegister { name } => write!(out, "cannot set {name}"),
            Self::NoStoppedProcess => out.write_str("the target has no stopped process"),
            Self::Unexplained => out.write_str("unknown error"),
            Self::Failed { request, cause } => write!(out, "the LLDB bridge failed in {request}: {cause}"),
        }
    }
}

impl fmt::Display for RawRefusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RunInScript(word) => write!(out, "`{word}` cannot be part of a script; use {}", ToolName::Run),
            Self::ResumeInScript(word) => write!(out, "`{word}` resumes the program, so it must be a call of its own"),
            Self::SilentWithoutResume => out.write_str(
                "GDB does not say where a `silent` breakpoint stopped; drop `silent`, or end the commands with `continue`",
            ),
            Self::OpenGdbBlock => out.write_str(
                "this opens a block that GDB would wait for; send the whole block in one call, with a last line `end`",
            ),
            Self::OpenLldbBlock(line) => write!(
                out,
                "`{line}` opens a block that LLDB would wait for; send the whole block in one call, with a last line `DONE`"
            ),
            Self::TakesTerminal(word, kind) => {
                write!(out, "`{word}` would take over the debugger's terminal; run programs in your own shell")?;
                if *kind == DebuggerKind::Gdb {
                    out.write_str(", and give Python as `python CODE`")?;
                }
                Ok(())
            }
            Self::ChangesTarget(command, instead) => {
                write!(out, "`{command}` would change what is being debugged behind the server's back; use {instead}")
            }
            Self::ServersSetting(instead) => write!(out, "the server controls this setting; use {instead}"),
            Self::OnlyOneLineOfCommands => {
                out.write_str("with these options LLDB takes only one line of commands; use `script` for more")
            }
            Self::ScriptWithoutCode => out.write_str(
                "`script` alone would wait for input; give the code on the same line, or on the lines after it",
            ),
            Self::NoExpression(line) => {
                write!(out, "`{line}` alone would wait for input; give the expression on the same line")
            }
        }
    }
}

impl fmt::Display for Alternative {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stop => ToolName::Stop.fmt(out),
            Self::Attach => ToolName::Attach.fmt(out),
            Self::Detach => ToolName::Detach.fmt(out),
            Self::Load => ToolName::Load.fmt(out),
            Self::NewInstance => advice::LAUNCH_BESIDE.fmt(out),
            Self::RunWithArgs => advice::RUN_WITH_ARGS.fmt(out),
            Self::RunWithEnv => advice::RUN_WITH_ENV.fmt(out),
            Self::RunInFolder => advice::RUN_IN_FOLDER.fmt(out),
            Self::FollowChildren => advice::LAUNCH_FOLLOWING.fmt(out),
            Self::LaunchWrapper => write!(out, "{}, with the wrapper as the program", ToolName::Launch),
            Self::InstancePerProcess => out.write_str("one instance for each process"),
        }
    }
}

impl fmt::Display for StartFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(kind) => write!(out, "{} was not found on PATH", kind.name()),
            Self::DoesNotStart { path, cause } => write!(out, "{} does not start: {cause}", path.display()),
        }
    }
}

impl fmt::Display for StartObstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingPython { dll, version } => {
                write!(out, "it needs {dll}, which is not on PATH; install Python {version} and add its folder to PATH")
            }
            Self::Died(death) => death.fmt(out),
            Self::Failed(error) => error.fmt(out),
            Self::Refused(words) => out.write_str(words),
        }
    }
}

impl DebuggerKind {
    pub fn how_to_install(self) -> &'static str {
        match (self, std::env::consts::OS) {
            (Self::Lldb, "macos") => "run `xcode-select --install`",
            (Self::Gdb, "macos") => "use LLDB, which comes with `xcode-select --install`",
            (Self::Lldb, "windows") => {
                "run `winget install LLVM.LLVM`, and install the Python version that it was built for"
            }
            (Self::Gdb, "windows") => "in MSYS2, run `pacman -S mingw-w64-ucrt-x86_64-gdb`",
            (Self::Lldb, _) => {
                "install the packages lldb and python3-lldb (`apt install lldb`, `dnf install lldb python3-lldb`)"
            }
            (Self::Gdb, _) => "install the package gdb (`apt install gdb`, `dnf install gdb`)",
        }
    }
}

impl fmt::Display for TracingObstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let launch = ToolName::Launch;
        match self {
            Self::TracedBy(tracer) => {
                write!(out, "it is already traced by {tracer}, and a process can have one tracer; detach that first")
            }
            Self::AlreadyDebugged => out.write_str("it is already being debugged; detach that debugger first"),
            Self::MainThreadEnded => {
                write!(out, "its main thread has ended, and debuggers attach through that one; use {launch}")
            }
            Self::OnlyDescendants => write!(
                out,
                "kernel.yama.ptrace_scope is 1, so a debugger may trace only what it started; use {launch}, or `sudo \
                 sysctl kernel.yama.ptrace_scope=0`"
            ),
            Self::OnlyRoot => {
                out.write_str("kernel.yama.ptrace_scope is 2; run as root, or `sudo sysctl kernel.yama.ptrace_scope=0`")
            }
            Self::ForbiddenUntilBoot => out.write_str(
                "kernel.yama.ptrace_scope is 3, which forbids all debugging until the next boot; use a core file",
            ),
            Self::LacksCapability => out.write_str(
                "it belongs to another user and the server lacks CAP_SYS_PTRACE; run the server as that user, or grant \
                 the capability (Docker: --cap-add=SYS_PTRACE)",
            ),
            Self::Sandbox => out.write_str(
                "ptrace is refused here, as in a sandbox or container; allow it (Docker: --cap-add=SYS_PTRACE \
                 --security-opt seccomp=unconfined), or use a core file",
            ),
            Self::OtherUserOnMacos => out.write_str("it belongs to another user; run the server as that user"),
            Self::ProtectedOnMacos => out.write_str(
                "macOS protects its own programs, and hardened ones that lack the get-task-allow entitlement",
            ),
            Self::RefusedByMacos => out.write_str(
                "macOS refused; run `sudo DevToolsSecurity -enable`, and sign a hardened program with the \
                 com.apple.security.get-task-allow entitlement. The system's own programs cannot be debugged",
            ),
            Self::ProtectedOnWindows => {
                out.write_str("it is elevated, protected or another user's; run the server as administrator")
            }
            Self::RefusedByWindows => {
                out.write_str("Windows refused; check that the debugger is built for the same processor as the program")
            }
        }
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
