//! Stopping a program and interrupting a debugger, without signals.

use super::process::{is_debugged, kill_process, open, own_executable};
use crate::model::Pid;
use crate::os::poll_until;
use std::ffi::OsString;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::Diagnostics::Debug::DebugBreakProcess;
use windows_sys::Win32::System::Threading::{DETACHED_PROCESS, PROCESS_ALL_ACCESS};

pub const ROLE: &str = "__interrupt";

/// [`pause`] shows as SIGTRAP, not as SIGSTOP.
pub const PAUSES_BY_SIGNAL: bool = false;

/// Stops a debugged process, by starting a thread in it that hits a breakpoint.
pub fn pause(pid: Pid) -> bool {
    let Ok(process) = open(pid, PROCESS_ALL_ACCESS) else { return false };
    // SAFETY: the handle is open.
    is_debugged(pid) && unsafe { DebugBreakProcess(process.as_raw_handle()) } != 0
}

/// Lets a held process run. The thread of a pending [`pause`] skips its breakpoint by itself once the debugger has gone.
pub fn unpause(pid: Pid) {
    super::hold::release(pid);
}

/// Presses Ctrl-C in the console of `pid`. Only a process in that console can, so a helper joins it for us.
pub fn press_ctrl_c(pid: Pid) {
    let Ok(mut command) = own_executable().map(Command::new) else { return };
    command.args([ROLE, &pid.to_string()]).creation_flags(DETACHED_PROCESS);
    let Ok(mut helper) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else {
        return;
    };
    if !poll_until(Duration::from_secs(2), || !matches!(helper.try_wait(), Ok(None))) {
        kill_process(helper.id());
    }
}

/// Children inherit a parent's deafness to Ctrl-C, which some clients give the server.
pub fn let_children_hear_ctrl_c() {
    // SAFETY: with no handler, the call only changes a flag.
    unsafe { SetConsoleCtrlHandler(None, 0) };
}

/// The helper itself. Its argument is the process whose console gets the Ctrl-C.
pub fn main(args: &[OsString]) -> ExitCode {
    let Some(pid) = args.first().and_then(|pid| pid.to_str()?.parse().ok()) else { return ExitCode::FAILURE };
    // SAFETY: these calls take integers only.
    let was_pressed = unsafe {
        FreeConsole();
        AttachConsole(pid) != 0 && SetConsoleCtrlHandler(None, 1) != 0 && GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) != 0
    };
    ExitCode::from(u8::from(!was_pressed))
}
