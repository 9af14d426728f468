//! Keeps a new process from running until its debugger has attached.

use super::handle::owned;
use super::process::{children, is_debugged};
use super::snapshot;
use crate::model::Pid;
use parking_lot::Mutex;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use windows_sys::Win32::System::Threading::{OpenThread, ResumeThread, SuspendThread, THREAD_SUSPEND_RESUME};

static SUSPENDED: Mutex<Vec<(Pid, OwnedHandle)>> = Mutex::new(Vec::new());

pub struct Held {
    pub pid: Pid,
}

impl Held {
    /// The children that `parent` has made, and has yet to let run.
    pub fn newborns(parent: Pid) -> Vec<Self> {
        let mut newborns = Vec::new();
        for pid in children(parent).into_iter().filter(|pid| !is_debugged(*pid) && !is_held(*pid)) {
            if suspend(pid) {
                newborns.push(Self { pid });
            } else {
                release(pid);
            }
        }
        newborns
    }

    pub fn running(pid: Pid) -> Self {
        Self { pid }
    }
}

fn is_held(pid: Pid) -> bool {
    SUSPENDED.lock().iter().any(|(own, _)| *own == pid)
}

/// Until [`release`]. Returns whether it stood still already.
pub(super) fn suspend(pid: Pid) -> bool {
    let mut stood_still = true;
    for id in snapshot::threads_of(pid) {
        // SAFETY: the call takes integers and returns a new handle.
        let Ok(thread) = (unsafe { owned(OpenThread(THREAD_SUSPEND_RESUME, 0, id)) }) else { continue };
        // SAFETY: the handle is open.
        let count_before = unsafe { SuspendThread(thread.as_raw_handle()) };
        if count_before != u32::MAX {
            stood_still &= count_before > 0;
            SUSPENDED.lock().push((pid, thread));
        }
    }
    stood_still
}

pub(super) fn release(pid: Pid) {
    for (_, thread) in SUSPENDED.lock().extract_if(.., |(own, _)| *own == pid) {
        // SAFETY: the handle is open.
        unsafe { ResumeThread(thread.as_raw_handle()) };
    }
}
