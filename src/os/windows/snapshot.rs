//! The system's lists of processes, threads and modules.

use super::handle::owned;
use crate::model::{Mapping, Pid};
use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;

pub struct Listed {
    pub pid: Pid,
    /// The number stays after that process has ended, and may then be given to another.
    pub creator: Pid,
    pub name: String,
}

type NextEntry<T> = unsafe extern "system" fn(HANDLE, *mut T) -> i32;

/// `entry` must have its size filled in, or the list is empty.
fn list<T: Copy>(kind: u32, pid: Pid, mut entry: T, [first, next]: [NextEntry<T>; 2]) -> Vec<T> {
    // SAFETY: the call takes integers and returns a new handle.
    let Ok(snapshot) = (unsafe { owned(CreateToolhelp32Snapshot(kind, pid)) }) else { return Vec::new() };
    let mut entries = Vec::new();
    let mut step = first;
    // SAFETY: the snapshot is open, and `entry` is of the type that the function writes.
    while unsafe { step(snapshot.as_raw_handle(), &mut entry) } != 0 {
        entries.push(entry);
        step = next;
    }
    entries
}

fn until_nul(wide: &[u16]) -> OsString {
    OsString::from_wide(wide.split(|unit| *unit == 0).next().unwrap_or_default())
}

pub fn processes() -> Vec<Listed> {
    let blank = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let listed = |entry: &PROCESSENTRY32W| Listed {
        pid: entry.th32ProcessID,
        creator: entry.th32ParentProcessID,
        name: until_nul(&entry.szExeFile).to_string_lossy().into_owned(),
    };
    let entries = list(TH32CS_SNAPPROCESS, 0, blank, [Process32FirstW, Process32NextW]);
    entries.iter().filter(|entry| entry.th32ProcessID != 0).map(listed).collect()
}

pub fn threads_of(pid: Pid) -> Vec<u32> {
    let blank = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let entries = list(TH32CS_SNAPTHREAD, 0, blank, [Thread32First, Thread32Next]);
    entries.iter().filter(|entry| entry.th32OwnerProcessID == pid).map(|entry| entry.th32ThreadID).collect()
}

pub fn modules(pid: Pid) -> Vec<Mapping> {
    let blank = MODULEENTRY32W { dwSize: size_of::<MODULEENTRY32W>() as u32, ..Default::default() };
    let mapping = |entry: &MODULEENTRY32W| Mapping {
        start: entry.modBaseAddr as u64,
        end: entry.modBaseAddr as u64 + u64::from(entry.modBaseSize),
        file_offset: 0,
        path: until_nul(&entry.szExePath).into(),
    };
    let entries = list(TH32CS_SNAPMODULE | TH32CS_SNAPMODULE32, pid, blank, [Module32FirstW, Module32NextW]);
    entries.iter().map(mapping).collect()
}
