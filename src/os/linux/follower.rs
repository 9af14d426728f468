//! A small tracer for the descendants of a debugged program. It sees every fork, exec and crash, costs well under a
//! millisecond for each, and can hand any process to a debugger. Both debuggers' own ways of following children miss
//! some or stall.

use super::hold::Held;
use super::process::{ProcessMemory, is_alive, process, ptrace_scope, status, threads_of};
use crate::model::{Pid, Process, is_fault_signal, linux_signal_name, linux_signal_number};
use crate::os::{Sighting, Watcher, poll_until, unix};
use nix::sys::ptrace::{self, Options};
use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

pub const CAN_FOLLOW: bool = true;

/// Dropping this ends the tracing thread, at which the kernel lets every tracee go.
pub struct Follower(Sender<Order>);

enum Order {
    Follow(Held),
    HandOver(Pid),
}

impl Follower {
    pub fn start(watcher: impl Watcher) -> Self {
        let (orders, inbox) = mpsc::channel();
        let tracer = Tracer {
            watcher,
            threads: HashMap::new(),
            names: HashMap::new(),
            leaving: HashSet::new(),
            arriving: Vec::new(),
        };
        let _ = std::thread::Builder::new().name("follower".into()).spawn(move || tracer.run(&inbox));
        Self(orders)
    }

    pub fn follow(&self, child: Held) {
        let _ = self.0.send(Order::Follow(child));
    }

    /// Leaves `pid` stopped and untraced, whether or not it was being followed.
    pub fn hand_over(&self, pid: Pid) {
        let _ = self.0.send(Order::HandOver(pid));
    }
}

/// Sends a signal again that the follower took away when it handed the process over.
pub fn signal_thread(pid: Pid, thread: Pid, signal: &str) {
    if let Some(number) = linux_signal_number(signal) {
        // SAFETY: `tgkill` takes three integers and touches no memory.
        unsafe { libc::syscall(libc::SYS_tgkill, pid, thread, number) };
    }
}

struct Tracer<W> {
    watcher: W,
    /// The process of each traced thread.
    threads: HashMap<Pid, Pid>,
    names: HashMap<Pid, Process>,
    /// Processes being handed over. Each of their threads is let go at its next stop.
    leaving: HashSet<Pid>,
    /// Children that their debugger has yet to let go.
    arriving: Vec<(Held, Instant)>,
}

impl<W: Watcher> Tracer<W> {
    fn run(mut self, inbox: &Receiver<Order>) {
        // Nothing waits for both a channel and `waitpid`, so we poll: fast while things happen, slowly when idle.
        let mut pause = Duration::ZERO;
        loop {
            match inbox.recv_timeout(pause) {
                Ok(Order::Follow(held)) => self.arriving.push((held, Instant::now())),
                Ok(Order::HandOver(pid)) => self.take_and_hand_over(pid),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.seize_arrivals();
            pause = match wait(-1) {
                Some((thread, status)) => {
                    self.on_status(thread, status);
                    Duration::ZERO
                }
                None if !self.arriving.is_empty() => Duration::from_micros(200),
                None if self.threads.is_empty() => Duration::from_secs(60),
                None => (pause * 3 / 2).clamp(Duration::from_micros(30), Duration::from_millis(10)),
            };
        }
    }

    fn seize(&mut self, pid: Pid) -> bool {
        let options = Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEEXEC;
        for thread in threads_of(pid) {
            if ptrace::seize(raw(thread), options).is_ok() {
                self.threads.insert(thread, pid);
            }
        }
        self.threads.contains_key(&pid)
    }

    fn seize_arrivals(&mut self) {
        for (held, since) in std::mem::take(&mut self.arriving) {
            let (pid, is_newborn) = (held.pid, held.is_newborn());
            if !self.seize(pid) {
                // A debugger lets go of a newborn only when its parent is resumed.
                if is_newborn && is_alive(pid) && since.elapsed() < Duration::from_secs(10) {
                    self.arriving.push((held, since));
                }
            } else if is_newborn {
                // The patch comes out while the child stands still. Its stop is then seen as a first one.
                let stop = ptrace::interrupt(raw(pid)).ok().and_then(|()| wait_for(pid));
                drop(held);
                self.threads.remove(&pid);
                if let Some(status) = stop {
                    self.on_status(pid, status);
                }
            } else {
                self.names.extend(process(pid).map(|process| (pid, process)));
            }
        }
    }

    fn take_and_hand_over(&mut self, pid: Pid) {
        if (self.threads.contains_key(&pid) || self.seize(pid))
            && let Some(status) = ptrace::interrupt(raw(pid)).ok().and_then(|()| wait_for(pid))
        {
            match (libc::WIFSTOPPED(status), status >> 16) {
                (true, libc::PTRACE_EVENT_STOP) => self.hand_over(pid, pid),
                _ => {
                    self.leaving.insert(pid);
                    unix::pause(pid);
                    self.on_status(pid, status);
                }
            }
        }
    }

    fn on_status(&mut self, thread: Pid, wait_status: i32) {
        if !libc::WIFSTOPPED(wait_status) {
            self.threads.remove(&thread);
            if let Some(process) = self.names.remove(&thread) {
                self.watcher.ended(&process, unix::exit_of(wait_status));
            }
            return;
        }
        let is_new = !self.threads.contains_key(&thread);
        let pid =
            *self.threads.entry(thread).or_insert_with(|| status(thread).map_or(thread, |status| status.tgid as Pid));
        let (event, signal) = (wait_status >> 16, libc::WSTOPSIG(wait_status));
        let to_deliver = if event == 0 { signal } else { 0 };
        if self.leaving.contains(&pid) {
            return self.let_go(thread, pid, to_deliver);
        }
        let is_new_process = is_new && thread == pid;
        if is_new_process || event == libc::PTRACE_EVENT_EXEC {
            self.names.extend(process(pid).map(|process| (pid, process)));
        }
        if event == libc::PTRACE_EVENT_EXEC {
            self.threads.retain(|other, owner| *owner != pid || *other == pid);
        }
        let sighting = match event {
            libc::PTRACE_EVENT_EXEC => Some(Sighting::Executed),
            libc::PTRACE_EVENT_STOP if is_new_process && !shares_memory_with_parent(pid) => Some(Sighting::Forked),
            0 if is_fault_signal(&linux_signal_name(signal)) => {
                let is_fault = ptrace::getsiginfo(raw(thread)).is_ok_and(|info| info.si_code > 0);
                let recurs = is_fault && !matches!(signal, libc::SIGTRAP | libc::SIGSYS);
                Some(Sighting::Crashing { thread, signal: linux_signal_name(signal), recurs })
            }
            _ => None,
        };
        if sighting.zip(self.names.get(&pid)).is_some_and(|(sighting, process)| self.watcher.wants(process, &sighting))
        {
            if event == libc::PTRACE_EVENT_EXEC {
                // Out of the system call first, so that the registers are the new program's.
                request(libc::PTRACE_SYSCALL, thread, 0);
                wait_for(thread);
            }
            self.hand_over(thread, pid);
        } else if event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP {
            request(libc::PTRACE_LISTEN, thread, 0);
        } else {
            request(libc::PTRACE_CONT, thread, to_deliver);
        }
    }

    fn hand_over(&mut self, thread: Pid, pid: Pid) {
        // A seccomp filter could kill the process for the call, so there it is made only when it is needed.
        if ptrace_scope() == 1 || status(pid).is_some_and(|status| status.seccomp == Some(0)) {
            allow_our_debuggers(thread);
        }
        self.names.remove(&pid);
        self.leaving.insert(pid);
        signal_thread(pid, thread, "SIGSTOP");
        self.let_go(thread, pid, 0);
    }

    fn let_go(&mut self, thread: Pid, pid: Pid, signal: i32) {
        request(libc::PTRACE_DETACH, thread, signal);
        self.threads.remove(&thread);
        if !self.threads.values().any(|owner| *owner == pid) {
            self.leaving.remove(&pid);
        }
    }
}

/// Under Yama's default policy only an ancestor may trace a process, and the next debugger is none. This has the
/// process call `prctl(PR_SET_PTRACER, server)`, which admits whatever the server starts.
fn allow_our_debuggers(thread: Pid) -> Option<()> {
    const SYSCALL: [u8; 2] = [0x0f, 0x05];
    let saved = ptrace::getregs(raw(thread)).ok()?;
    // Borrow a system call instruction from the vDSO: the code at the pc may be unmapped, or in use by other threads.
    let vdso = *procfs::process::Process::new(thread as i32).ok()?.auxv().ok()?.get(&libc::AT_SYSINFO_EHDR)?;
    let offset = memchr::memmem::find(&ProcessMemory::open(thread)?.read(vdso, 8192), &SYSCALL)?;
    let mut call = saved;
    (call.rip, call.rax, call.orig_rax) = (vdso + offset as u64, libc::SYS_prctl as u64, u64::MAX);
    (call.rdi, call.rsi) = (libc::PR_SET_PTRACER as u64, std::process::id().into());
    ptrace::setregs(raw(thread), call).ok()?;
    let mut postponed = Vec::new();
    for _ in 0..8 {
        request(libc::PTRACE_SINGLESTEP, thread, 0);
        match wait_for(thread).map(|status| (status >> 16, libc::WSTOPSIG(status))) {
            Some((0, libc::SIGTRAP)) | None => break,
            Some((0, signal)) => postponed.push(signal),
            Some(_) => {}
        }
    }
    let pid = status(thread)?.tgid as Pid;
    postponed.into_iter().for_each(|signal| signal_thread(pid, thread, &linux_signal_name(signal)));
    ptrace::setregs(raw(thread), saved).ok()
}

/// After vfork or posix_spawn a breakpoint put into the child would be in the parent too.
fn shares_memory_with_parent(pid: Pid) -> bool {
    let Ok(registers) = ptrace::getregs(raw(pid)) else { return true };
    let parent = super::process::parent_of(pid).unwrap_or(0);
    // SAFETY: `kcmp` with KCMP_VM (1) takes integers only.
    match unsafe { libc::syscall(libc::SYS_kcmp, pid, parent, 1, 0, 0) } {
        // Without `kcmp`: only the C library's `fork` ends with these flags still in the first argument register.
        -1 => registers.rdi != (libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID | libc::SIGCHLD) as u64,
        order => order == 0,
    }
}

fn raw(pid: Pid) -> nix::unistd::Pid {
    nix::unistd::Pid::from_raw(pid as i32)
}

/// nix's wrappers cannot pass real-time signals on.
fn request(request: impl Into<i64>, thread: Pid, signal: i32) {
    // SAFETY: every request made here resumes a tracee; it ignores the address and reads the data as a number.
    unsafe { libc::syscall(libc::SYS_ptrace, request.into(), thread as i64, 0i64, i64::from(signal)) };
}

fn wait(thread: i32) -> Option<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write to. `__WNOTHREAD` leaves the server's own children alone.
    let found = unsafe { libc::waitpid(thread, &mut status, libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD) };
    (found > 0).then_some((found as Pid, status))
}

fn wait_for(thread: Pid) -> Option<i32> {
    let mut found = None;
    poll_until(Duration::from_secs(2), || {
        found = wait(thread as i32);
        found.is_some()
    });
    found.map(|(_, status)| status)
}
