//! What follows when a process or its debugger ends.

use super::{NoticeKind, Session};
use crate::backend::Event;
use crate::model::*;
use crate::os;
use std::time::{Duration, Instant};

/// How long a debugger gets to report an exit that the system shows already.
const EXIT_NEWS_LIMIT: Duration = Duration::from_secs(2);

impl Session {
    pub(super) fn notice_unreported_end(&mut self) {
        let status = self.shared.status();
        let (Some(pid), Some(backend)) = (status.local_pid(), &status.backend) else { return };
        if self.is_released {
            return;
        }
        // The request shows that the debugger itself lives, and is not just slow.
        let has_no_news = || backend.breakpoints().is_ok() && self.shared.inbox.is_empty();
        if os::is_alive(pid) {
            // While the process is stopped, LLDB does not notice that lldb-server has died.
            if status.state == State::Paused && os::is_untraced(pid) && has_no_news() {
                self.drop_debugger();
                self.on_exited(Exit::Other(Ending::TracerDied));
            }
            return;
        }
        // GDB does not look at a stopped process, so it misses its being killed.
        if status.state == State::Paused {
            let exit = os::exit_of_zombie(pid).unwrap_or(Exit::Other(Ending::Killed));
            let _ = backend.discard_process();
            return self.on_exited(exit);
        }
        // An error in GDB can swallow the exit.
        if self.found_dead.get_or_insert_with(Instant::now).elapsed() > EXIT_NEWS_LIMIT && has_no_news() {
            let exit = os::exit_of_zombie(pid).or(self.deadly_signal.take().map(Exit::Signal));
            self.collect_from_probes();
            self.drop_debugger();
            self.on_exited(exit.unwrap_or(Exit::Other(Ending::Unreported)));
        }
    }

    /// LeakSanitizer traces the process itself, and fails the exit if it cannot. So we let go, and watch for the end.
    pub(super) fn release_for_leak_check(&mut self) -> Result<()> {
        let (backend, Some(pid)) = (self.backend()?, self.shared.status().local_pid()) else { return Ok(()) };
        self.disarm_all()?;
        self.remove_run_breakpoints()?;
        backend.detach()?;
        self.is_released = true;
        let (shared, sender, generation) =
            (self.shared.clone(), self.shared.inbox.sender(), self.shared.status().generation);
        let await_exit = move || {
            let mut exit = None;
            while shared.status().generation == generation && os::is_alive(pid) {
                // A pause asked for now has no debugger to see it.
                if std::mem::take(&mut shared.status.lock().pausing) {
                    os::unpause(pid);
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            os::poll_until(Duration::from_secs(1), || {
                exit = os::exit_of_zombie(pid).or_else(|| backend.process().exit_of_orphan(pid));
                exit.is_some()
            });
            if shared.status().generation == generation {
                shared.inbox.push(sender, Event::Exited(exit.unwrap_or(Exit::Other(Ending::DuringLeakCheck))));
            }
        };
        std::thread::Builder::new()
            .name("leak-check".into())
            .spawn(await_exit)
            .map(drop)
            .context("cannot start a thread")
    }

    pub(super) fn on_exited(&mut self, exit: Exit) {
        self.shared.status.lock().was_killed = exit == Exit::Signal("SIGKILL".into());
        let status = self.shared.status();
        // When lldb-server dies, the program does not.
        if let (Exit::Other(_), Some(pid)) = (&exit, status.local_pid()) {
            if status.mode == Mode::Launch { os::kill_process(pid) } else { os::remove_breakpoints(pid) }
        }
        // Both debuggers can lose track of a process that dies while they resume its other threads.
        let exit = match (exit, self.deadly_signal.take()) {
            (Exit::Other(_), Some(name)) => Exit::Signal(name),
            (exit, _) => exit,
        };
        status.family.drain();
        self.forget_process();
        if status.mode == Mode::Launch {
            let _ = self.remove_run_breakpoints().and_then(|()| self.sync_breakpoints());
        } else {
            self.drop_debugger();
        }
        if let (None, Mode::Attach, Some(process), Some(instance)) =
            (status.id, status.mode, &status.process, self.shared.instance.upgrade())
        {
            status.family.child_ended(process, &exit);
            self.shared.registry.remove(&instance);
        }
        self.settle(NoticeKind::Exited, exit.to_string(), false, |status| {
            (status.state, status.exit) = (State::Exited, Some(exit))
        });
    }

    pub(super) fn on_died(&mut self, cause: Death) {
        let status = self.shared.status();
        status.family.drain();
        let was_watching = self.breakpoints().any(|breakpoint| breakpoint.is_watchpoint());
        self.drop_debugger();
        let aftermath = match status.mode {
            Mode::Launch if status.is_live() => Aftermath::ProgramEnded,
            Mode::Launch => Aftermath::NoProcess,
            Mode::Core => Aftermath::CoreClosed,
            _ if status.local_pid().is_some_and(|pid| !os::is_alive(pid)) => Aftermath::AlreadyEnded,
            Mode::Attach | Mode::Waitfor if os::CAN_REMOVE_BREAKPOINTS && !was_watching => Aftermath::Repaired,
            _ => Aftermath::AtRisk,
        };
        let ending = Ending::DebuggerDied(cause, aftermath);
        let text = ending.to_string();
        if !status.is_live() && status.state != State::Waiting {
            return self.note(text);
        }
        let exit = Some(Exit::Other(ending));
        self.settle(NoticeKind::DebuggerDied, text, false, |status| {
            (status.state, status.exit, status.awaited) = (State::Exited, exit, None)
        });
    }
}
