//! New processes in a job, as the system announces them. One that is wanted is held until its debugger comes.

use super::handle::{checked, owned};
use super::hold::{release, suspend};
use super::process::{is_alive, is_debugged};
use crate::model::Pid;
use crate::os::poll_until;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::time::Duration;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::IO::{CreateIoCompletionPort, GetQueuedCompletionStatus};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::SystemServices::JOB_OBJECT_MSG_NEW_PROCESS;

const HOLD_LIMIT: Duration = Duration::from_secs(20);

pub struct Arrivals(OwnedHandle);

impl Arrivals {
    pub fn of(job: &impl AsRawHandle) -> io::Result<Self> {
        // SAFETY: with these arguments the call makes a new port, and returns its handle.
        let port = unsafe { owned(CreateIoCompletionPort(INVALID_HANDLE_VALUE, null_mut(), 0, 1)) }?;
        let link =
            JOBOBJECT_ASSOCIATE_COMPLETION_PORT { CompletionKey: null_mut(), CompletionPort: port.as_raw_handle() };
        let class = JobObjectAssociateCompletionPortInformation;
        let size = size_of_val(&link) as u32;
        // SAFETY: both handles are open, and `link` is of the type and size that go with the class.
        checked(unsafe { SetInformationJobObject(job.as_raw_handle(), class, (&raw const link).cast(), size) })?;
        Ok(Self(port))
    }

    /// The new process, if that is what the job's next message within `limit` is about.
    pub fn next(&self, limit: Duration) -> Option<Pid> {
        let mut message = 0;
        let mut key = 0;
        let mut detail = null_mut();
        let port = self.0.as_raw_handle();
        let milliseconds = limit.as_millis() as u32;
        // SAFETY: the port is open, and the three places are valid to write to. `detail` is a number, and is not read.
        checked(unsafe { GetQueuedCompletionStatus(port, &mut message, &mut key, &mut detail, milliseconds) }).ok()?;
        (message == JOB_OBJECT_MSG_NEW_PROCESS).then(|| detail.addr() as Pid)
    }
}

/// The hold ends as soon as a debugger is present, since a suspended thread may own a lock that attaching needs.
pub fn hold_until_debugged(pid: Pid) {
    suspend(pid);
    poll_until(HOLD_LIMIT, || is_debugged(pid) || !is_alive(pid));
    release(pid);
}
