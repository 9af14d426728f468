//! Facts about a process. `sysinfo` would list every process for each question, which is too slow for waitfor, and its
//! start times are too coarse to tell a reused number.

use super::handle::{checked, owned};
use super::snapshot::{self, Listed};
use crate::model::{Mapping, Pid, Process, TracingObstacle};
use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use windows_sys::Win32::Foundation::{FILETIME, WAIT_TIMEOUT};
use windows_sys::Win32::System::Diagnostics::Debug::CheckRemoteDebuggerPresent;
use windows_sys::Win32::System::Threading::*;

const TICKS_PER_SECOND: f64 = 1e7;
const MAX_PATH_UNITS: usize = 32 << 10;

pub(super) fn open(pid: Pid, rights: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes integers and returns a new handle.
    unsafe { owned(OpenProcess(rights, 0, pid)) }
}

struct Times {
    created: u64,
    used: u64,
}

fn times(pid: Pid) -> Option<Times> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let mut times = [FILETIME::default(); 4];
    let [created, ended, kernel, user] = &mut times;
    // SAFETY: the handle is open, and the four places are valid to write to.
    checked(unsafe { GetProcessTimes(process.as_raw_handle(), created, ended, kernel, user) }).ok()?;
    let [created, _, kernel, user] =
        times.map(|time| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime));
    Some(Times { created, used: kernel + user })
}

impl Listed {
    /// A process that is younger than this one only has the number that its parent had.
    pub(super) fn parent(&self) -> Option<Pid> {
        (times(self.creator)?.created <= times(self.pid)?.created).then_some(self.creator)
    }

    /// Windows starts one of these below each program that gets a console.
    pub(super) fn is_console_host(&self) -> bool {
        self.name.eq_ignore_ascii_case("conhost.exe")
    }
}

fn listed(pid: Pid) -> Option<Listed> {
    snapshot::processes().into_iter().find(|listed| listed.pid == pid)
}

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn all_processes() -> Vec<Pid> {
    snapshot::processes().iter().map(|listed| listed.pid).collect()
}

pub fn parent_of(pid: Pid) -> Option<Pid> {
    listed(pid)?.parent()
}

pub fn children(pid: Pid) -> Vec<Pid> {
    let is_child = |other: &Listed| other.creator == pid && !other.is_console_host() && other.parent().is_some();
    snapshot::processes().into_iter().filter(is_child).map(|child| child.pid).collect()
}

pub fn is_alive(pid: Pid) -> bool {
    match open(pid, PROCESS_SYNCHRONIZE) {
        // SAFETY: the handle is open.
        Ok(process) => unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT },
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

/// Windows does not show that a process is about to end, so this is true only once it has.
pub fn is_dying(pid: Pid) -> bool {
    !is_alive(pid)
}

pub(super) fn is_debugged(pid: Pid) -> bool {
    let Ok(process) = open(pid, PROCESS_QUERY_INFORMATION) else { return false };
    let mut is_present = 0;
    // SAFETY: the handle is open, and `is_present` is valid to write to.
    unsafe { CheckRemoteDebuggerPresent(process.as_raw_handle(), &mut is_present) != 0 && is_present != 0 }
}

pub fn kill_process(pid: Pid) {
    if let Ok(process) = open(pid, PROCESS_TERMINATE) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(process.as_raw_handle(), 1) };
    }
}

pub fn executable_of(pid: Pid) -> Option<PathBuf> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    let mut path = vec![0; MAX_PATH_UNITS];
    let mut length = MAX_PATH_UNITS as u32;
    // SAFETY: the handle is open, and `path` has room for `length` units.
    checked(unsafe { QueryFullProcessImageNameW(process.as_raw_handle(), 0, path.as_mut_ptr(), &mut length) }).ok()?;
    Some(OsString::from_wide(path.get(..length as usize)?).into())
}

pub fn readable_executable_of(pid: Pid) -> Option<PathBuf> {
    executable_of(pid)
}

/// One mapping for the program, and one for each DLL.
pub fn mappings(pid: Pid) -> Option<Vec<Mapping>> {
    let program = executable_of(pid)?;
    let mut mappings = snapshot::modules(pid);
    // The program comes first, spelt as it was started. Callers know it by the system's spelling.
    mappings.first_mut()?.path = program;
    Some(mappings)
}

fn file_name_of(pid: Pid) -> Option<String> {
    Some(executable_of(pid)?.file_name()?.to_string_lossy().into_owned())
}

pub fn process(pid: Pid) -> Option<Process> {
    Some(Process { pid, name: file_name_of(pid).or_else(|| Some(listed(pid)?.name))? })
}

/// Every name that a process answers to: its executable's, as it is spelt and in lower case.
pub fn names_of(pid: Pid) -> Vec<String> {
    file_name_of(pid).map(|name| vec![name.to_lowercase(), name]).unwrap_or_default()
}

pub fn cpu_seconds(pid: Pid) -> Option<f64> {
    Some(times(pid)?.used as f64 / TICKS_PER_SECOND)
}

/// Nothing keeps a debugger from attaching to the user's other processes.
pub fn attach_obstacle() -> Option<TracingObstacle> {
    None
}

/// Why the system refused to let a debugger attach to `pid`, or start a program.
pub fn tracing_obstacle(pid: Option<Pid>) -> TracingObstacle {
    match pid {
        Some(pid) if is_debugged(pid) => TracingObstacle::AlreadyDebugged,
        Some(pid) if open(pid, PROCESS_ALL_ACCESS).is_err() => TracingObstacle::ProtectedOnWindows,
        _ => TracingObstacle::RefusedByWindows,
    }
}
