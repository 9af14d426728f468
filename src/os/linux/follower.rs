//! A small tracer for the descendants of a debugged program. It sees every fork, exec and crash, costs well under a
//! millisecond for each, and can hand any process to a debugger. Both debuggers' own ways of following children miss
//! some or stall.

use super::hold::Held;
use super::process::{is_alive, parent_of, process, ptrace_scope, status, threads_of};
use super::ptrace::{raw, request, signal_thread, wait, wait_for};
use super::{injection, processor};
use crate::model::{Pid, Process, is_fault_signal, linux_signal_name};
use crate::os::{Sighting, Watcher, posix};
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
        let tracees = Tracees::new(watcher);
        if let Err(error) = std::thread::Builder::new().name("follower".into()).spawn(move || tracees.run(&inbox)) {
            tracing::debug!("cannot start the follower: {error}");
        }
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

/// What the tracing thread knows. Only that thread may make ptrace calls about them.
struct Tracees<W> {
    watcher: W,
    /// The process of each traced thread.
    threads: HashMap<Pid, Pid>,
    names: HashMap<Pid, Process>,
    /// Processes being handed over. Each of their threads is let go at its next stop.
    leaving: HashSet<Pid>,
    /// Children that their debugger has yet to let go.
    arriving: Vec<(Held, Instant)>,
}

impl<W: Watcher> Tracees<W> {
    fn new(watcher: W) -> Self {
        Self { watcher, threads: HashMap::new(), names: HashMap::new(), leaving: HashSet::new(), arriving: Vec::new() }
    }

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
            let pid = held.pid;
            if !self.seize(pid) {
                // A debugger lets go of a newborn only when its parent is resumed.
                if held.is_newborn() && is_alive(pid) && since.elapsed() < Duration::from_secs(10) {
                    self.arriving.push((held, since));
                }
            } else if held.is_newborn() {
                self.receive_newborn(held);
            } else {
                self.note_name(pid);
            }
        }
    }

    /// Takes the hold out of a seized child while it stands still. Its stop is then seen as a first one.
    fn receive_newborn(&mut self, held: Held) {
        let pid = held.pid;
        let stop = interrupt_past_signals(pid);
        drop(held);
        self.threads.remove(&pid);
        if let Some(status) = stop {
            self.on_status(pid, status);
        }
    }

    fn note_name(&mut self, pid: Pid) {
        if let Some(process) = process(pid) {
            self.names.insert(pid, process);
        }
    }

    fn take_and_hand_over(&mut self, pid: Pid) {
        if !self.threads.contains_key(&pid) && !self.seize(pid) {
            return;
        }
        let Some(status) = interrupt(pid) else { return };
        if libc::WIFSTOPPED(status) && event_of(status) == libc::PTRACE_EVENT_STOP {
            self.hand_over(pid, pid);
        } else {
            self.leaving.insert(pid);
            posix::pause(pid);
            self.on_status(pid, status);
        }
    }

    fn on_status(&mut self, thread: Pid, wait_status: i32) {
        if !libc::WIFSTOPPED(wait_status) {
            self.threads.remove(&thread);
            if let Some(process) = self.names.remove(&thread) {
                self.watcher.ended(&process, posix::exit_of(wait_status));
            }
            return;
        }
        let is_new = !self.threads.contains_key(&thread);
        let pid =
            *self.threads.entry(thread).or_insert_with(|| status(thread).map_or(thread, |status| status.tgid as Pid));
        let event = event_of(wait_status);
        let signal = libc::WSTOPSIG(wait_status);
        let to_deliver = if event == 0 { signal } else { 0 };
        if self.leaving.contains(&pid) {
            return self.let_go(thread, pid, to_deliver);
        }
        let is_new_process = is_new && thread == pid;
        if is_new_process || event == libc::PTRACE_EVENT_EXEC {
            self.note_name(pid);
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
        if let Some(sighting) = sighting
            && let Some(process) = self.names.get(&pid)
            && self.watcher.wants(process, &sighting)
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
fn allow_our_debuggers(thread: Pid) {
    let arguments = [libc::PR_SET_PTRACER as u64, std::process::id().into()];
    if injection::inject_syscall(thread, libc::SYS_prctl, arguments).is_none() {
        tracing::debug!("cannot have {thread} admit our debuggers");
    }
}

/// After vfork or posix_spawn a breakpoint put into the child would be in the parent too.
fn shares_memory_with_parent(pid: Pid) -> bool {
    const KCMP_VM: i32 = 1;
    const FLAGS_OF_FORK: i32 = libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID | libc::SIGCHLD;
    let Ok(registers) = ptrace::getregs(raw(pid)) else { return true };
    let parent = parent_of(pid).unwrap_or(0);
    // SAFETY: `kcmp` with KCMP_VM takes integers only.
    match unsafe { libc::syscall(libc::SYS_kcmp, pid, parent, KCMP_VM, 0, 0) } {
        // Without `kcmp`: only the C library's `fork` passes these flags.
        -1 => processor::first_argument(&registers) != Some(FLAGS_OF_FORK as u64),
        order => order == 0,
    }
}

/// The ptrace event that a wait status reports, or 0 for a signal that is about to be delivered.
fn event_of(wait_status: i32) -> i32 {
    wait_status >> 16
}

fn interrupt(pid: Pid) -> Option<i32> {
    ptrace::interrupt(raw(pid)).ok()?;
    wait_for(pid)
}

/// Like [`interrupt`], but passes on any signal that gets there first.
fn interrupt_past_signals(pid: Pid) -> Option<i32> {
    let mut status = interrupt(pid)?;
    while libc::WIFSTOPPED(status) && event_of(status) == 0 {
        // The signal's stop may have used the interrupt up. One that is asked for now comes before any instruction.
        ptrace::interrupt(raw(pid)).ok()?;
        request(libc::PTRACE_CONT, pid, libc::WSTOPSIG(status));
        status = wait_for(pid)?;
    }
    Some(status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Exit;
    use crate::os::poll_until;
    use std::io::Write;
    use std::process::{Command, Stdio};

    struct Reporter(Sender<(Pid, bool)>);

    impl Watcher for Reporter {
        fn wants(&self, process: &Process, sighting: &Sighting) -> bool {
            self.0.send((process.pid, matches!(sighting, Sighting::Forked))).unwrap();
            false
        }

        fn ended(&self, _process: &Process, _exit: Exit) {}
    }

    /// LLDB sends SIGCONT as it lets a child go, and the child may take it just after we have seized it.
    #[test]
    fn a_newborn_whose_first_stop_is_a_signal_is_seen_as_forked() {
        let shell = Command::new("sh").args(["-c", "read line; (:); :"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut shell = scopeguard::guard(shell, |mut shell| {
            let _ = shell.kill();
            let _ = shell.wait();
        });
        // This thread plays the debugger first: it holds the child at the fork, and lets it go.
        let parent = shell.id();
        ptrace::seize(raw(parent), Options::PTRACE_O_TRACEFORK).unwrap();
        shell.stdin.take().unwrap().write_all(b"\n").unwrap();
        let wait_for_fork =
            || wait(parent as i32).is_some_and(|(_, status)| event_of(status) == libc::PTRACE_EVENT_FORK);
        assert!(poll_until(Duration::from_secs(60), wait_for_fork));
        let held = Held::newborns(parent).pop().unwrap();
        let child = scopeguard::guard(held.pid, posix::kill_process);
        assert!(held.is_newborn());
        wait_for(*child).unwrap();
        request(libc::PTRACE_DETACH, *child, 0);

        let (reporter, sightings) = mpsc::channel();
        let mut tracees = Tracees::new(Reporter(reporter));
        assert!(tracees.seize(*child));
        signal_thread(*child, *child, "SIGWINCH");
        assert!(poll_until(Duration::from_secs(60), || crate::os::is_held(*child)));
        tracees.receive_newborn(held);
        assert_eq!(sightings.try_iter().collect::<Vec<_>>(), [(*child, true)]);
    }
}
