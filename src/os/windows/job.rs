//! A job object: a set of processes that takes in all that they start, and that ends when our handle closes.

use super::arrivals::Arrivals;
use super::handle::{checked, owned};
use super::process::open;
use super::{hold, snapshot};
use crate::model::Pid;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

pub struct JobObject(OwnedHandle);

impl JobObject {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null, and the call returns a new handle.
        let job = Self(unsafe { owned(CreateJobObjectW(null(), null())) }?);
        job.set_kill_on_close(true)?;
        Ok(job)
    }

    pub fn set_kill_on_close(&self, kills: bool) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = if kills { JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE } else { 0 };
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the handle is open, and `limits` is of the type and size that go with the class.
        checked(unsafe { SetInformationJobObject(self.0.as_raw_handle(), class, (&raw const limits).cast(), size) })
    }

    /// Starts a process with a hidden console of its own. It is in the job before it can start another.
    pub fn spawn(&self, command: &mut Command, is_held: bool) -> io::Result<Child> {
        let child = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).spawn()?;
        let child = scopeguard::guard(child, |mut child| drop(child.kill()));
        // SAFETY: both handles are open.
        checked(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })?;
        if is_held {
            hold::suspend(child.id());
        }
        resume(child.id())?;
        Ok(scopeguard::ScopeGuard::into_inner(child))
    }

    pub fn arrivals(&self) -> io::Result<Arrivals> {
        Arrivals::of(&self.0)
    }

    pub fn contains(&self, pid: Pid) -> bool {
        let Ok(process) = open(pid, PROCESS_QUERY_INFORMATION) else { return false };
        let mut is_member = 0;
        // SAFETY: both handles are open, and `is_member` is valid to write to.
        unsafe {
            IsProcessInJob(process.as_raw_handle(), self.0.as_raw_handle(), &mut is_member) != 0 && is_member != 0
        }
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

/// The standard library does not give out a child's first thread, so it is looked up.
fn resume(pid: Pid) -> io::Result<()> {
    let threads = snapshot::threads_of(pid);
    if threads.is_empty() {
        return Err(io::Error::other("the new process has no thread"));
    }
    for id in threads {
        // SAFETY: the call takes integers and returns a new handle.
        let thread = unsafe { owned(OpenThread(THREAD_SUSPEND_RESUME, 0, id)) }?;
        // SAFETY: the handle is open.
        checked((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into())?;
    }
    Ok(())
}
