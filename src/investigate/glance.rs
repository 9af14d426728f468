//! Looks at a running process without stopping it, so the threads are not seen at one instant.

use super::blocking::{self, Waits};
use crate::model::Pid;
use crate::os::{self, ProcessMemory};
use crate::platform::Platform;
use crate::symbols::Image;
use std::sync::Arc;

/// The file that a process runs now.
pub fn executable(pid: Pid) -> Option<Arc<Image>> {
    Image::open(&os::readable_executable_of(pid)?)
}

pub fn platform(pid: Pid) -> Platform {
    executable(pid).map(|image| image.platform()).unwrap_or_default()
}

pub fn at(pid: Pid) -> Option<Waits> {
    let threads = os::thread_activity(pid)?;
    let memory = ProcessMemory::open(pid)?;
    Some(blocking::classify(platform(pid), &threads, Some(pid), &|address, length| memory.read(address, length)))
}
