//! Looking into another process.

use super::handle::{checked, owned};
use super::process::open;
use crate::model::Pid;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null_mut, without_provenance, without_provenance_mut};
use windows_sys::Wdk::System::Threading::{NtQueryInformationThread, ThreadBasicInformation};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::*;

const PAGE: u64 = 4096;

pub struct ProcessMemory(OwnedHandle);

impl ProcessMemory {
    pub fn open(pid: Pid) -> Option<Self> {
        open(pid, PROCESS_VM_READ).ok().map(Self)
    }

    /// As many of the bytes as can be read.
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < length
            && let Some(next) = address.checked_add(bytes.len() as u64)
            && let Some(page) = read(&self.0, next, ((PAGE - next % PAGE) as usize).min(length - bytes.len()))
        {
            bytes.extend(page);
        }
        bytes
    }

    /// No code is patched here.
    pub fn write(&self, _address: u64, _bytes: &[u8]) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// All of the bytes or none.
pub(super) fn read(process: &OwnedHandle, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let source = without_provenance(address as usize);
    // SAFETY: the handle is open, `bytes` has room for `length`, and `source` is not an address of ours.
    checked(unsafe {
        ReadProcessMemory(process.as_raw_handle(), source, bytes.as_mut_ptr().cast(), length, null_mut())
    })
    .ok()?;
    Some(bytes)
}

/// The address of a thread's own block, in its process.
pub fn environment_block(thread: Pid) -> Option<u64> {
    // SAFETY: the call takes integers and returns a new handle.
    let thread = unsafe { owned(OpenThread(THREAD_QUERY_INFORMATION, 0, thread)) }.ok()?;
    // A `THREAD_BASIC_INFORMATION`, which has the address after the exit status.
    let mut words = [0u64; 6];
    let size = size_of_val(&words) as u32;
    // SAFETY: the handle is open, and `words` has the size that is given.
    let status = unsafe {
        NtQueryInformationThread(
            thread.as_raw_handle(),
            ThreadBasicInformation,
            words.as_mut_ptr().cast(),
            size,
            null_mut(),
        )
    };
    (status == 0).then_some(words[1])
}

/// The thread that a number stands for, if it is a handle of one in the process.
pub fn thread_of_handle(pid: Pid, handle: u64) -> Option<Pid> {
    const MAX_HANDLE: u64 = 1 << 24;
    if handle >= MAX_HANDLE || !handle.is_multiple_of(4) {
        return None;
    }
    let process = open(pid, PROCESS_DUP_HANDLE).ok()?;
    let mut copy = null_mut();
    let theirs = without_provenance_mut(handle as usize);
    // SAFETY: `process` is open, the system checks `theirs`, and `copy` is valid to write to.
    checked(unsafe {
        DuplicateHandle(process.as_raw_handle(), theirs, GetCurrentProcess(), &mut copy, 0, 0, DUPLICATE_SAME_ACCESS)
    })
    .ok()?;
    // SAFETY: the copy is new, and ours alone.
    let copy = unsafe { owned(copy) }.ok()?;
    // SAFETY: the handle is open. For one that is no thread's, the call gives zero.
    Some(unsafe { GetThreadId(copy.as_raw_handle()) }).filter(|id| *id != 0)
}
