//! macOS: facts about a process.

use crate::model::{Mapping, Pid, Process, TracingObstacle};
use std::io;
use std::path::{Path, PathBuf};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const LAUNCHD: Pid = 1;

/// A new table each time, since `sysinfo` keeps a process's name from before an `exec`.
fn ask<T>(pid: Pid, details: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let mut system = System::new();
    let pid = sysinfo::Pid::from_u32(pid);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    read(system.process(pid)?)
}

/// The parent and state of a process. Unlike `sysinfo`, this works for other users' processes and reads nothing else.
fn summary(pid: Pid) -> Option<libc::proc_bsdshortinfo> {
    let mut summary = std::mem::MaybeUninit::<libc::proc_bsdshortinfo>::uninit();
    let pid = i32::try_from(pid).ok()?;
    let size = size_of::<libc::proc_bsdshortinfo>() as i32;
    // SAFETY: the buffer has the size that is passed, and is read only if the system filled all of it.
    unsafe {
        let filled = libc::proc_pidinfo(pid, libc::PROC_PIDT_SHORTBSDINFO, 0, summary.as_mut_ptr().cast(), size);
        (filled == size).then(|| summary.assume_init())
    }
}

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// macOS gives every orphan to launchd. [`children`] finds the keeper's by their session instead.
pub fn adopt_orphans() {}

/// Waitfor calls this a hundred times a second, and `sysinfo` would read every process's arguments each time.
pub fn all_processes() -> Vec<Pid> {
    const ROOM_FOR_NEW: usize = 64;
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
    let mut pids: Vec<Pid> = vec![0; usize::try_from(count).unwrap_or(0) + ROOM_FOR_NEW];
    // SAFETY: the buffer has the size in bytes that is passed.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.truncate(usize::try_from(count).unwrap_or(0));
    pids.retain(|pid| *pid != 0);
    pids
}

pub fn parent_of(pid: Pid) -> Option<Pid> {
    Some(summary(pid)?.pbsi_ppid)
}

/// The leader of a session, as a keeper is, also counts as the parent of the orphans in that session.
pub fn children(pid: Pid) -> Vec<Pid> {
    let session_of = |other: Pid| nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(other as i32))).ok();
    let is_child = |other: &Pid| match parent_of(*other) {
        Some(parent) if parent == pid => true,
        Some(LAUNCHD) => session_of(*other).is_some_and(|leader| leader.as_raw() as Pid == pid),
        _ => false,
    };
    all_processes().into_iter().filter(|other| *other != pid).filter(is_child).collect()
}

pub fn is_alive(pid: Pid) -> bool {
    summary(pid).is_some_and(|summary| summary.pbsi_status != libc::SZOMB)
}

/// Whether the process has ended or is bound to.
pub fn is_dying(pid: Pid) -> bool {
    const IN_EXIT: u32 = 4;
    summary(pid).is_none_or(|summary| summary.pbsi_status == libc::SZOMB || summary.pbsi_flags & IN_EXIT != 0)
}

/// `sysinfo` gives the path as it was passed to `exec`, which may be relative or a link.
pub fn executable_of(pid: Pid) -> Option<PathBuf> {
    let mut path = vec![0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has the size that is passed.
    let length = unsafe { libc::proc_pidpath(i32::try_from(pid).ok()?, path.as_mut_ptr().cast(), path.len() as u32) };
    path.get(..usize::try_from(length).ok()?).filter(|path| !path.is_empty()).map(super::path_from_bytes)
}

pub fn readable_executable_of(pid: Pid) -> Option<PathBuf> {
    executable_of(pid)
}

fn file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}

pub fn process(pid: Pid) -> Option<Process> {
    Some(Process { pid, name: file_name(&executable_of(pid)?)? })
}

/// Every name that a process answers to: its executable, and the link it was started by.
pub fn names_of(pid: Pid) -> Vec<String> {
    let with_arguments = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    let started_as = ask(pid, with_arguments, |process| file_name(Path::new(process.cmd().first()?)));
    process(pid).map(|process| process.name).into_iter().chain(started_as).collect()
}

pub fn cpu_seconds(pid: Pid) -> Option<f64> {
    ask(pid, ProcessRefreshKind::nothing().with_cpu(), |process| Some(process.accumulated_cpu_time() as f64 / 1000.0))
}

/// The system's libraries lie in one shared cache, and only the debugger can tell them apart.
pub fn mappings(_pid: Pid) -> Option<Vec<Mapping>> {
    None
}

/// What keeps a debugger from attaching to the user's other processes.
pub fn attach_obstacle() -> Option<TracingObstacle> {
    Some(TracingObstacle::ProtectedOnMacos)
}

/// Why the system refused to let a debugger trace `pid`, or a launched program.
pub fn tracing_obstacle(pid: Option<Pid>) -> TracingObstacle {
    const TRACED: u32 = 2;
    let user = nix::unistd::geteuid();
    match pid.and_then(summary) {
        Some(target) if target.pbsi_flags & TRACED != 0 => TracingObstacle::AlreadyDebugged,
        Some(target) if target.pbsi_uid != user.as_raw() && !user.is_root() => TracingObstacle::OtherUserOnMacos,
        _ => TracingObstacle::RefusedByMacos,
    }
}
