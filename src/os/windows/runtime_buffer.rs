//! What a program has printed and its C runtime has yet to write, as it does with a pipe until 4 kB have gathered.
//!
//! A pseudo-console would make it write at once, but passes on a picture of a screen and not the program's bytes.

use super::{memory, process, snapshot};
use crate::model::Pid;
use std::ffi::{CStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::OwnedHandle;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use windows_sys::Win32::Foundation::{HMODULE, MAX_PATH};
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Threading::PROCESS_VM_READ;

const RUNTIMES: [&CStr; 3] = [c"msvcrt.dll", c"ucrtbase.dll", c"ucrtbased.dll"];
const MAX_BUFFER: u64 = 1 << 20;

/// The addresses of two pointers in a `FILE`.
#[derive(Clone, Copy)]
struct BufferPointers {
    start: u64,
    next: u64,
}

pub struct RuntimeBuffer {
    pid: Pid,
    process: OwnedHandle,
    known: Vec<BufferPointers>,
    since: Instant,
    next_listing: Duration,
}

/// We load the same DLL, and ask it where it keeps its own.
fn own_pointers(runtime: HMODULE) -> Option<BufferPointers> {
    type StreamOf = unsafe extern "C" fn(u32) -> usize;
    type PointersOf = unsafe extern "C" fn(usize, *mut u64, *mut u64, *mut u64) -> i32;
    const OLD_FILE_BYTES: u64 = 48;
    // SAFETY: the module stays loaded, and the name ends in a NUL.
    let export = |name: &CStr| unsafe { GetProcAddress(runtime, name.as_ptr().cast()) };
    let (Some(stream_of), Some(pointers_of)) = (export(c"__acrt_iob_func"), export(c"_get_stream_buffer_pointers"))
    else {
        let stdout = export(c"_iob")? as usize as u64 + OLD_FILE_BYTES;
        return Some(BufferPointers { next: stdout, start: stdout + 16 });
    };
    let mut pointers = BufferPointers { start: 0, next: 0 };
    let mut count = 0;
    // SAFETY: these are the functions' types in the runtime's headers, and the three places are valid to write to.
    unsafe {
        let stdout = std::mem::transmute::<unsafe extern "system" fn() -> isize, StreamOf>(stream_of)(1);
        let pointers_of = std::mem::transmute::<unsafe extern "system" fn() -> isize, PointersOf>(pointers_of);
        pointers_of(stdout, &mut pointers.start, &mut pointers.next, &mut count);
    }
    Some(pointers)
}

fn load_from_system(name: &CStr) -> Option<(HMODULE, PathBuf)> {
    // SAFETY: the name ends in a NUL, and is looked for among the system's own DLLs alone.
    let runtime = unsafe { LoadLibraryExA(name.as_ptr().cast(), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32) };
    if runtime.is_null() {
        return None;
    }
    let mut path = [0; MAX_PATH as usize];
    // SAFETY: the module is loaded, and `path` has the length that is given.
    let length = unsafe { GetModuleFileNameW(runtime, path.as_mut_ptr(), MAX_PATH) };
    Some((runtime, OsString::from_wide(&path[..length as usize]).into()))
}

fn find_pointers(pid: Pid) -> Vec<BufferPointers> {
    let mut found = Vec::new();
    for module in snapshot::modules(pid) {
        let name = module.path.file_name().unwrap_or_default().as_encoded_bytes();
        if let Some(name) = RUNTIMES.into_iter().find(|own| own.to_bytes().eq_ignore_ascii_case(name))
            && let Some((runtime, path)) = load_from_system(name)
            && path.as_os_str().eq_ignore_ascii_case(&module.path)
            && let Some(own) = own_pointers(runtime)
        {
            let moved = |address: u64| address.wrapping_sub(runtime.addr() as u64).wrapping_add(module.start);
            found.push(BufferPointers { start: moved(own.start), next: moved(own.next) });
        }
    }
    found
}

impl RuntimeBuffer {
    pub fn of(pid: Pid) -> Option<Self> {
        Some(Self {
            pid,
            process: process::open(pid, PROCESS_VM_READ).ok()?,
            known: Vec::new(),
            since: Instant::now(),
            next_listing: Duration::ZERO,
        })
    }

    /// For a program that has stopped, whose last words must not be missed.
    pub fn list_modules_again(&mut self) {
        if self.known.is_empty() {
            self.next_listing = Duration::ZERO;
        }
    }

    /// `None` if it cannot be read, or is changing.
    pub fn content(&mut self) -> Option<Vec<u8>> {
        // Modules load one by one, and a program may have none of these.
        if self.since.elapsed() >= self.next_listing {
            self.known = find_pointers(self.pid);
            self.next_listing = self.since.elapsed() * 2;
        }
        let first = self.read()?;
        Some(first).filter(|first| self.read().as_ref() == Some(first))
    }

    fn read(&self) -> Option<Vec<u8>> {
        let word = |address| {
            Some(u64::from_le_bytes(memory::read(&self.process, address, size_of::<u64>())?.try_into().ok()?))
        };
        for pointers in &self.known {
            let start = word(pointers.start)?;
            if let length @ 1..=MAX_BUFFER = word(pointers.next)?.wrapping_sub(start) {
                return memory::read(&self.process, start, length as usize);
            }
        }
        Some(Vec::new())
    }
}
