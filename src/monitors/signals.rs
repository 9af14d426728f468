//! What a signal means: a stop to report, or the program's own business.

use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Verdict};
use crate::model::{Cause, Result, is_fault_signal};
use crate::os::Disposition;

#[derive(Default)]
pub struct Signals;

impl Monitor for Signals {
    fn judges_again(&self) -> bool {
        true
    }

    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        let Reason::Signal(name) = &halt.reason else { return Ok(Verdict::GoOn) };
        // A thread that was started to stop the program can come long after it has stopped.
        if name == "SIGCHLD" || (name == "SIGTRAP" && program.inspect().is_break_in(halt.thread)) {
            return Ok(Verdict::GoOn);
        }
        let target = &*program.target;
        let disposition = target.disposition(name);
        if matches!(disposition, Some(Disposition::Handled | Disposition::Ignored)) && !is_fault_signal(name) {
            target.bulletin().passed_signal(name);
            return Ok(Verdict::GoOn);
        }
        let info = target.signal_info(halt.thread);
        // GDB reports these again when they take effect, and then there is no signal to describe.
        if info.is_none() && disposition.is_some() && matches!(name.as_str(), "SIGTSTP" | "SIGTTIN" | "SIGTTOU") {
            return Ok(Verdict::GoOn);
        }
        let has_handler = disposition == Some(Disposition::Handled);
        Ok(Verdict::Stop(Cause::Signal { name: name.clone(), info, has_handler }.into()))
    }
}
