//! Running a debugger and a program's streams, on Linux and macOS.

mod keeper;
mod launcher;
mod relay;
mod shrinking;
mod streams;

pub use keeper::Supervised;
pub use launcher::{AWAITS_TRACER, exec_wrapper};
pub use relay::Relay;
pub use shrinking::survive_shrinking_files;
pub use streams::Streams;

use std::ffi::OsString;
use std::process::ExitCode;

const TRACE_CHECK: &str = "__trace-check";

/// Runs one of the helper roles of our own executable, if the command line names one.
pub fn run_helper(args: &[OsString]) -> Option<ExitCode> {
    match args.get(1)?.to_str()? {
        keeper::ROLE => Some(keeper::main(&args[2..])),
        TRACE_CHECK => Some(ExitCode::from(u8::from(nix::sys::ptrace::traceme().is_err()))),
        launcher::ROLE => Some(launcher::main(&args[2..])),
        _ => None,
    }
}

/// Whether the system lets a process be traced by its parent.
pub fn can_trace() -> bool {
    let check =
        |program| std::process::Command::new(program).arg(TRACE_CHECK).stdin(std::process::Stdio::null()).output();
    super::own_executable().and_then(check).is_ok_and(|output| output.status.success())
}
