//! Facts about a process, from `/proc`.

use crate::model::{Exit, Mapping, Pid, Process, Syscall, TracingObstacle, linux_signal_number, parse_address};
use crate::os::{Disposition, ThreadActivity, posix};
use procfs::FromRead;
use procfs::process::{MMapPath, Stat, Status};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// These files give no size, and would be read in many small pieces.
fn read_whole(path: impl AsRef<std::path::Path>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(16 << 10);
    File::open(path).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(super) fn status(pid: Pid) -> Option<Status> {
    // The name in this file can be any bytes.
    let text = read_whole(entry(pid, "status"))?;
    Status::from_read(String::from_utf8_lossy(&text).as_bytes()).ok()
}

pub(super) struct Lineage {
    pub process: Pid,
    pub parent: Pid,
    pub is_traced: bool,
}

/// Far cheaper than [`status`], for what is asked at each system call.
pub(super) fn lineage(thread: Pid) -> Option<Lineage> {
    let bytes = fs::read(format!("/proc/{thread}/status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let number = |name: &str| text.lines().find_map(|line| line.strip_prefix(name))?.trim().parse::<Pid>().ok();
    Some(Lineage { process: number("Tgid:")?, parent: number("PPid:")?, is_traced: number("TracerPid:")? != 0 })
}

fn stat(pid: Pid) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

fn numbers_in(folder: &str) -> Vec<Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Our executable, by a path that still works after an upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if path.exists() { path } else { format!("/proc/{}/exe", std::process::id()).into() })
}

pub fn adopt_orphans() {
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

pub fn all_processes() -> Vec<Pid> {
    numbers_in("/proc")
}

pub fn threads_of(pid: Pid) -> Vec<Pid> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn parent_of(pid: Pid) -> Option<Pid> {
    Some(stat(pid)?.ppid as Pid)
}

pub fn children(pid: Pid) -> Vec<Pid> {
    if !fs::exists("/proc/thread-self/children").unwrap_or(false) {
        return all_processes().into_iter().filter(|other| parent_of(*other) == Some(pid)).collect();
    }
    let listed = |thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default();
    let lists: String = threads_of(pid).into_iter().map(listed).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn is_zombie(thread: Pid) -> bool {
    stat(thread).is_some_and(|stat| stat.state == 'Z')
}

pub fn is_alive(pid: Pid) -> bool {
    // The main thread is a zombie from `pthread_exit` on, while the others live.
    let lives = |thread: Pid| stat(thread).is_some_and(|stat| !matches!(stat.state, 'Z' | 'X'));
    lives(pid) || threads_of(pid).into_iter().any(lives)
}

/// Whether the process has ended or is bound to, so that no stop of it will hold.
///
/// When a process begins to die, the kernel marks each of its other threads with a SIGKILL. A thread takes that mark
/// just before it sets its own flags. A thread that ends by itself, as in `pthread_exit`, marks nobody.
pub fn is_dying(pid: Pid) -> bool {
    const EXITING: u32 = 0x4;
    const DUMPING_CORE: u32 = 0x200;
    const KILLED_BY_SIGNAL: u32 = 0x400;
    const SIGKILL_BIT: u64 = 1 << (libc::SIGKILL - 1);
    // A SIGKILL that was sent to the process stays pending there, so it is seen at any moment.
    if status(pid).is_some_and(|status| status.shdpnd & SIGKILL_BIT != 0) {
        return true;
    }
    let mut has_live_thread = false;
    for thread in threads_of(pid) {
        // Not `/proc/TID/stat`, which adds up all threads.
        let Ok(stat) = Stat::from_file(format!("/proc/{pid}/task/{thread}/stat")) else { continue };
        if stat.signal & SIGKILL_BIT != 0 || stat.flags & DUMPING_CORE != 0 {
            return true;
        }
        // An `exec` ends the other threads in this way too, but with a status of 0.
        if stat.flags & KILLED_BY_SIGNAL != 0 && stat.exit_code != Some(0) {
            return true;
        }
        has_live_thread |= stat.flags & (EXITING | KILLED_BY_SIGNAL) == 0;
    }
    !has_live_thread
}

/// Stopped by a signal, with no tracer left on any thread.
pub fn is_ready_to_attach(pid: Pid) -> bool {
    threads_of(pid)
        .into_iter()
        .filter_map(status)
        .all(|status| status.tracerpid == 0 && status.state.starts_with(['T', 'Z']))
}

/// The threads that have been sent a SIGSTOP of their own, and have not taken it.
pub fn threads_about_to_stop(pid: Pid) -> Vec<Pid> {
    let has_one = |thread: &Pid| status(*thread).is_some_and(|status| status.sigpnd >> (libc::SIGSTOP - 1) & 1 == 1);
    threads_of(pid).into_iter().filter(has_one).collect()
}

/// Whether its debugger keeps every thread stopped.
pub fn is_held(pid: Pid) -> bool {
    let states: Vec<char> = threads_of(pid).into_iter().filter_map(stat).map(|stat| stat.state).collect();
    states.contains(&'t') && states.iter().all(|state| matches!(state, 't' | 'Z'))
}

pub fn is_at_tracers_stop(pid: Pid) -> bool {
    Stat::from_file(format!("/proc/{pid}/task/{pid}/stat")).is_ok_and(|stat| stat.state == 't')
}

pub fn is_untraced(pid: Pid) -> bool {
    tracer_of(pid).is_none() && threads_of(pid).into_iter().all(|thread| tracer_of(thread).is_none())
}

pub fn tracer_of(pid: Pid) -> Option<Pid> {
    let tracer = status(pid)?.tracerpid as Pid;
    if tracer == 0 {
        return None;
    }
    Some(status(tracer).map_or(tracer, |status| status.tgid as Pid))
}

/// How a process ended, while nobody has reaped it.
pub fn exit_of_zombie(pid: Pid) -> Option<Exit> {
    stat(pid).filter(|stat| stat.state == 'Z' && !is_alive(pid))?.exit_code.map(posix::exit_of)
}

/// The entry of `/proc` that shows the process's memory and files. Once the main thread has ended, only the others do.
fn entry(pid: Pid, name: &str) -> PathBuf {
    let shows = |thread: &Pid| fs::read_link(format!("/proc/{thread}/exe")).is_ok();
    let thread = Some(pid).filter(shows).or_else(|| threads_of(pid).into_iter().find(shows));
    format!("/proc/{}/{name}", thread.unwrap_or(pid)).into()
}

pub fn executable_of(pid: Pid) -> Option<PathBuf> {
    fs::read_link(entry(pid, "exe")).ok()
}

/// A path at which the executable can be read, also when it was deleted or lies in another container.
pub fn readable_executable_of(pid: Pid) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let link = entry(pid, "exe");
    let identity = |path: &PathBuf| path.metadata().ok().map(|data| (data.dev(), data.ino()));
    let own = identity(&link)?;
    Some(executable_of(pid).filter(|path| identity(path) == Some(own)).unwrap_or(link))
}

pub fn process(pid: Pid) -> Option<Process> {
    let file = executable_of(pid).and_then(|path| Some(path.file_name()?.to_string_lossy().replace(" (deleted)", "")));
    Some(Process { pid, name: file.or_else(|| Some(stat(pid)?.comm))? })
}

/// Every name that a process answers to: its executable, and the link or script it was started by.
pub fn names_of(pid: Pid) -> Vec<String> {
    let command_line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let first_word = String::from_utf8_lossy(command_line.split(|byte| *byte == 0).next().unwrap_or_default());
    let started_as = first_word.rsplit('/').next().map(str::to_owned);
    [process(pid).map(|process| process.name), started_as, stat(pid).map(|stat| stat.comm)]
        .into_iter()
        .flatten()
        .collect()
}

pub fn open_file_of(pid: Pid, descriptor: u64) -> Option<PathBuf> {
    fs::read_link(entry(pid, &format!("fd/{descriptor}"))).ok()
}

pub fn mappings(pid: Pid) -> Option<Vec<Mapping>> {
    let mapping = |map: procfs::process::MemoryMap| match map.pathname {
        MMapPath::Path(path) => {
            Some(Mapping { start: map.address.0, end: map.address.1, file_offset: map.offset, path })
        }
        _ => None,
    };
    Some(memory_maps(pid, "maps")?.into_iter().filter_map(mapping).collect())
}

/// `file` is `maps` or `smaps`.
pub(super) fn memory_maps(pid: Pid, file: &str) -> Option<procfs::process::MemoryMaps> {
    let text = read_whole(entry(pid, file)).filter(|text| !text.is_empty())?;
    procfs::process::MemoryMaps::from_read(String::from_utf8_lossy(&text).as_bytes()).ok()
}

pub fn writable_memory(pid: Pid) -> Option<Vec<std::ops::Range<u64>>> {
    use procfs::process::{MMPermissions, MemoryMap};
    let was_writable = |map: &MemoryMap| map.pathname == MMapPath::Anonymous && map.perms.contains(MMPermissions::READ);
    let maps = memory_maps(pid, "maps")?
        .into_iter()
        .filter(|map| map.perms.contains(MMPermissions::WRITE) || was_writable(map));
    Some(maps.map(|map| map.address.0..map.address.1).collect())
}

/// A free range of `size` bytes that a jump from `near` can reach. `None` also if the process has a seccomp filter of
/// its own, which might kill it for mapping anything.
pub fn room_for_code(pid: Pid, near: u64, size: u64) -> Option<u64> {
    if seccomp_filters(pid) != seccomp_filters(tracer_of(pid)?) {
        return None;
    }
    let maps = memory_maps(pid, "maps")?;
    // Far below first, so that later mappings land where they would have.
    for distance in [1 << 30, 1 << 28, 1 << 24, 1 << 21, 1 << 20] {
        let first = near.saturating_sub(distance) & !0xfff;
        let mut starts = (first..first + distance / 2).step_by(size as usize).filter(|_| first >= 1 << 16);
        let is_free = |start: &u64| maps.iter().all(|map| map.address.1 <= *start || map.address.0 >= start + size);
        if let Some(start) = starts.find(is_free) {
            return Some(start);
        }
    }
    None
}

fn seccomp_filters(pid: Pid) -> Option<String> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    Some(String::from_utf8_lossy(&status).lines().filter(|line| line.starts_with("Seccomp")).collect())
}

pub fn disposition(pid: Pid, signal: &str) -> Option<Disposition> {
    let status = status(pid)?;
    let bit = 1u64.checked_shl(u32::try_from(linux_signal_number(signal)? - 1).ok()?)?;
    Some(match (status.sigcgt & bit, status.sigign & bit) {
        (0, 0) => Disposition::Default,
        (0, _) => Disposition::Ignored,
        _ => Disposition::Handled,
    })
}

pub fn has_fixed_addresses(pid: Pid) -> Option<bool> {
    let personality =
        i32::from_str_radix(fs::read_to_string(format!("/proc/{pid}/personality")).ok()?.trim(), 16).ok()?;
    let randomises =
        fs::read_to_string("/proc/sys/kernel/randomize_va_space").map_or(true, |level| level.trim() != "0");
    Some(personality & libc::ADDR_NO_RANDOMIZE != 0 || !randomises)
}

pub fn times_scheduled(thread: Pid) -> Option<u64> {
    status(thread).and_then(|status| Some(status.voluntary_ctxt_switches? + status.nonvoluntary_ctxt_switches?))
}

/// The address of the list of robust mutexes that a thread has given to the kernel.
pub fn robust_list(thread: Pid) -> Option<u64> {
    let mut head = 0usize;
    let mut length = 0usize;
    // SAFETY: the call writes one word to each of the two places. `head` is another process's address, and is not read.
    let failed = unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut head, &raw mut length) };
    (failed == 0).then_some(head as u64)
}

pub fn cpu_seconds(pid: Pid) -> Option<f64> {
    stat(pid).map(|stat| (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

pub(super) fn syscall_line(pid: Pid, thread: Pid) -> Option<String> {
    fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).ok()
}

/// Each thread that is not running, with its pc.
pub fn stopped_threads(pid: Pid) -> Vec<(Pid, u64)> {
    let pc_of = |thread| parse_address(syscall_line(pid, thread)?.split_whitespace().last()?);
    threads_of(pid).into_iter().filter_map(|thread| Some((thread, pc_of(thread)?))).collect()
}

/// What each live thread is doing, in its own processor's numbering of system calls. `None` where that cannot be read.
pub fn thread_activity(pid: Pid) -> Option<Vec<ThreadActivity>> {
    let activity = |os_id| {
        let words: Vec<u64> = syscall_line(pid, os_id)?.split_whitespace().map_while(parse_address).collect();
        let syscall = words.get(1..7).and_then(|args| Some(Syscall { number: words[0], args: args.try_into().ok()? }));
        Some(ThreadActivity { os_id, syscall })
    };
    let threads: Vec<_> =
        threads_of(pid).into_iter().filter(|thread| *thread != pid || !is_zombie(pid)).filter_map(activity).collect();
    (!threads.is_empty()).then_some(threads)
}

/// Direct access to a process's memory, hundreds of times faster than asking the debugger.
pub struct ProcessMemory(File);

impl ProcessMemory {
    pub fn open(pid: Pid) -> Option<Self> {
        OpenOptions::new().read(true).write(true).open(entry(pid, "mem")).ok().map(Self)
    }

    /// As many of the bytes as can be read.
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(read);
        bytes
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }
}

/// What keeps a debugger from attaching to the user's other processes, if anything does.
pub fn attach_obstacle() -> Option<TracingObstacle> {
    use TracingObstacle::{ForbiddenUntilBoot, OnlyDescendants, OnlyRoot};
    let obstacle = tracing_obstacle(Some(std::process::id()));
    matches!(obstacle, OnlyDescendants | OnlyRoot | ForbiddenUntilBoot).then_some(obstacle)
}

pub(super) fn ptrace_scope() -> u8 {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok();
    scope.and_then(|scope| scope.trim().parse().ok()).unwrap_or(0)
}

/// Why the system refused to let a debugger trace `pid`, or a launched program.
pub fn tracing_obstacle(pid: Option<Pid>) -> TracingObstacle {
    const CAP_SYS_PTRACE: u64 = 1 << 19;
    if let Some(tracer) = pid.and_then(tracer_of).and_then(process) {
        return TracingObstacle::TracedBy(tracer);
    }
    if pid.and_then(stat).is_some_and(|stat| stat.state == 'Z') {
        return TracingObstacle::MainThreadEnded;
    }
    let is_capable = status(std::process::id()).is_some_and(|own| own.capeff & CAP_SYS_PTRACE != 0);
    let is_foreign = pid.and_then(status).is_some_and(|target| target.euid != nix::unistd::geteuid().as_raw());
    match ptrace_scope() {
        3 => TracingObstacle::ForbiddenUntilBoot,
        _ if is_capable => TracingObstacle::Sandbox,
        2 => TracingObstacle::OnlyRoot,
        _ if is_foreign => TracingObstacle::LacksCapability,
        1 if pid.is_some() => TracingObstacle::OnlyDescendants,
        _ => TracingObstacle::Sandbox,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::poll_until;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    #[test]
    fn a_process_is_dying_from_the_moment_it_is_killed() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert!(!is_dying(child.id()));
        child.kill().unwrap();
        assert!(is_dying(child.id()));
        child.wait().unwrap();
        assert!(is_dying(child.id()));
    }

    #[test]
    fn a_process_whose_main_thread_has_ended_is_not_dying() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("habits");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/habits.cpp");
        assert!(Command::new("g++").args(["-w", "-pthread", source, "-o"]).arg(&program).status().unwrap().success());
        let mut child = Command::new(program).arg("headless").stdin(Stdio::piped()).spawn().unwrap();
        assert!(poll_until(Duration::from_secs(60), || stat(child.id()).unwrap().state == 'Z'));
        assert!(!is_dying(child.id()));
        child.kill().unwrap();
        assert!(is_dying(child.id()));
        child.wait().unwrap();
    }
}
