//! What a signal means: a stop to report, or the program's own business.

use super::Session;
use crate::model::*;
use crate::os::{self, Disposition};

/// The values of `si_code` for a child that died of a signal.
const CHILD_KILLED: [i32; 2] = [2, 3];

impl Session {
    fn disposition(&self, signal: &str) -> Option<Disposition> {
        self.shared.status().local_pid().and_then(|pid| os::disposition(pid, signal))
    }

    pub(super) fn has_handler(&self, signal: &str) -> bool {
        self.disposition(signal) == Some(Disposition::Handled)
    }

    pub(super) fn on_signal(&mut self, name: &str, thread: ThreadId) -> Result<Option<Cause>> {
        if self.is_from_a_pause(name, thread)? {
            return Ok(None);
        }
        let backend = self.backend()?;
        if name == "SIGCHLD" {
            let killed =
                backend.signal_info(thread).filter(|info| CHILD_KILLED.contains(&info.code) && self.follower.is_none());
            killed.into_iter().for_each(|info| {
                self.note(format!(
                    "child process {} was killed by {}; debug_launch(follow_children=true) stops where that happens",
                    info.sender,
                    linux_signal_name(info.status)
                ))
            });
            return Ok(None);
        }
        let disposition = self.disposition(name);
        if disposition.is_some_and(|disposition| disposition != Disposition::Default) && !is_fault_signal(name) {
            self.shared.family().passed_signal(name);
            return Ok(None);
        }
        let info = backend.signal_info(thread);
        // GDB reports these again when they take effect, and then there is no signal to describe.
        if info.is_none() && disposition.is_some() && matches!(name, "SIGTSTP" | "SIGTTIN" | "SIGTTOU") {
            return Ok(None);
        }
        Ok(Some(Cause::Signal { name: name.to_owned(), info, has_handler: disposition == Some(Disposition::Handled) }))
    }

    /// The signal that is sure to end the program once it goes on from `stop`.
    pub(super) fn deadly_signal_of(&self, stop: Option<&Stop>) -> Option<String> {
        let Cause::Signal { name, has_handler: false, .. } = &stop?.cause else { return None };
        let is_deadly =
            is_fault_signal(name) && name != "SIGTRAP" && self.disposition(name) != Some(Disposition::Ignored);
        is_deadly.then(|| name.clone())
    }
}
