//! What could wake a process that sleeps, from `/proc`.

use super::process::{all_processes, status, threads_of};
use crate::model::{Pid, linux_signal_name};
use std::fs;
use std::path::PathBuf;

/// Every thread sleeps in the kernel, and none is stopped.
pub fn is_asleep(pid: Pid) -> bool {
    threads_of(pid).into_iter().all(|thread| status(thread).is_some_and(|own| own.state.starts_with(['S', 'Z'])))
}

pub fn is_thread_asleep(thread: Pid) -> bool {
    status(thread).is_some_and(|own| own.state.starts_with('S'))
}

/// The signals that have a handler, without those that only the process's own running can raise.
pub fn handled_outside_signals(pid: Pid) -> Option<Vec<String>> {
    use libc::{
        SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP, SIGVTALRM, SIGXCPU, SIGXFSZ,
    };
    const OWN: [i32; 12] =
        [SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGPIPE, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGSYS];
    /// glibc's threads send these to each other.
    const OF_THREADS: [i32; 2] = [32, 33];
    let handled = status(pid)?.sigcgt;
    let is_wanted =
        |number: &i32| handled >> (number - 1) & 1 == 1 && !OWN.contains(number) && !OF_THREADS.contains(number);
    Some((1..=64).filter(is_wanted).map(linux_signal_name).collect())
}

/// Those of `timer_create`. An alarm does not show.
pub fn has_timers(pid: Pid) -> bool {
    fs::read(format!("/proc/{pid}/timers")).is_ok_and(|listed| !listed.is_empty())
}

/// Whether no other process can have the memory at `address`.
pub fn is_private_memory(pid: Pid, address: u64) -> bool {
    let Some(maps) = super::process::memory_maps(pid, "maps") else { return false };
    let around = maps.iter().find(|map| (map.address.0..map.address.1).contains(&address));
    around.is_some_and(|map| !map.perms.contains(procfs::process::MMPermissions::SHARED))
}

pub fn shows_open_files(pid: Pid) -> bool {
    fs::read_dir(format!("/proc/{pid}/fd")).is_ok()
}

/// The processes that have any of `files` open, of those that show it.
pub fn holders_of(files: &[PathBuf]) -> Vec<Pid> {
    all_processes().into_iter().filter(|pid| open_files(*pid).any(|file| files.contains(&file))).collect()
}

pub(super) fn open_files(pid: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok())
}
