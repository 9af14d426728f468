//! The ends of a process that its debugger misses or misreports. The system is asked instead.

use super::controller::{Controller, RunEvent, Stance};
use crate::model::{Ending, Exit};
use crate::os;
use std::time::{Duration, Instant};

/// How long a debugger gets to report an exit that the system shows already.
const EXIT_NEWS_LIMIT: Duration = Duration::from_secs(2);

impl Controller {
    pub(super) fn unreported_end(&mut self) -> Option<RunEvent> {
        let process = self.target.process.clone()?;
        if matches!(self.stance, Stance::Released) || process.is_at_tracers_stop() {
            return None;
        }
        if process.is_alive() {
            // While the process is stopped, LLDB does not notice that lldb-server has died.
            let is_paused = matches!(self.stance, Stance::Paused { .. });
            if is_paused && process.is_untraced() && self.has_no_news() {
                return Some(RunEvent::Lost(self.explained(Exit::Other(Ending::TracerDied))));
            }
            return None;
        }
        match self.stance {
            // GDB does not look at a stopped process, so it misses its end.
            Stance::Paused { .. } => Some(self.discard(process.exit())),
            Stance::Dying { is_debugger_idle: true, .. } => {
                let exit = process.exit();
                if self.has_no_news() { Some(self.discard(exit)) } else { None }
            }
            // An error in GDB can swallow the exit.
            Stance::Dying { since, .. } if since.elapsed() > EXIT_NEWS_LIMIT && self.has_no_news() => {
                Some(RunEvent::Lost(self.explained(process.exit().unwrap_or(Exit::Other(Ending::Unreported)))))
            }
            Stance::Moving => {
                self.stance = Stance::Dying { since: Instant::now(), is_debugger_idle: false };
                None
            }
            _ => None,
        }
    }

    /// Whether the process whose stop the debugger has just reported is going. Then only its exit is news.
    pub(super) fn has_died_at_stop(&mut self) -> bool {
        let Some(process) = &self.target.process else { return false };
        let has_ended = || !process.is_alive() || !self.target.surroundings.inbox.is_empty();
        if !process.is_dying() || !os::poll_until(EXIT_NEWS_LIMIT, has_ended) {
            return false;
        }
        self.stance = Stance::Dying { since: Instant::now(), is_debugger_idle: true };
        true
    }

    /// The request shows that the debugger itself lives, and is not just slow.
    fn has_no_news(&self) -> bool {
        self.target.debugger().breakpoints().is_ok() && self.target.surroundings.inbox.is_empty()
    }

    fn discard(&mut self, exit: Option<Exit>) -> RunEvent {
        if let Err(error) = self.target.debugger().discard_process() {
            tracing::debug!("a dead process was not discarded: {error:?}");
        }
        RunEvent::Exited(self.explained(exit.unwrap_or(Exit::Other(Ending::Killed))))
    }

    /// Both debuggers can lose track of a process that dies while they resume its other threads.
    pub(super) fn explained(&mut self, exit: Exit) -> Exit {
        match (exit, self.deadly_signal.take()) {
            (Exit::Other(_), Some(name)) => Exit::Signal(name),
            (exit, _) => exit,
        }
    }
}
