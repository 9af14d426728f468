//! What run control asks of the system about a process on this machine.

use crate::model::{Exit, Pid};
use crate::os::{self, Disposition};

pub trait HostProcess: Send + Sync {
    fn pid(&self) -> Pid;
    /// Returns false if the system cannot stop it, and the debugger has to.
    fn pause(&self) -> bool;
    /// Undoes a pause, whether or not it has arrived. This is for a process that has no debugger.
    fn unpause(&self);
    /// Takes back a pause that has not arrived, from a process that its debugger has stopped.
    fn withdraw_pause(&self);
    /// Whether its present stop is known to be a pause of ours, with no signal behind it.
    fn has_paused(&self) -> bool {
        false
    }
    /// Whether a thread has yet to take a signal that will stop it.
    fn is_about_to_stop(&self) -> bool;
    /// Whether its debugger keeps every thread stopped.
    fn is_held(&self) -> bool;
    fn is_alive(&self) -> bool;
    /// It is gone, or nothing can keep it from going.
    fn is_dying(&self) -> bool;
    /// Its first thread is at a stop of its tracer's, so it is neither dead nor untraced.
    fn is_at_tracers_stop(&self) -> bool {
        false
    }
    fn is_untraced(&self) -> bool;
    fn tracer(&self) -> Option<Pid>;
    /// How it ended, while nobody has reaped it.
    fn exit(&self) -> Option<Exit>;
    fn disposition(&self, signal: &str) -> Option<Disposition>;
}

pub struct SystemProcess(pub Pid);

impl HostProcess for SystemProcess {
    fn pid(&self) -> Pid {
        self.0
    }

    fn pause(&self) -> bool {
        os::pause(self.0)
    }

    fn unpause(&self) {
        os::unpause(self.0);
    }

    fn withdraw_pause(&self) {
        os::withdraw_pause(self.0);
    }

    fn is_about_to_stop(&self) -> bool {
        !os::threads_about_to_stop(self.0).is_empty()
    }

    fn is_held(&self) -> bool {
        os::is_held(self.0)
    }

    fn is_at_tracers_stop(&self) -> bool {
        os::is_at_tracers_stop(self.0)
    }

    fn is_alive(&self) -> bool {
        os::is_alive(self.0)
    }

    fn is_dying(&self) -> bool {
        os::is_dying(self.0)
    }

    fn is_untraced(&self) -> bool {
        os::is_untraced(self.0)
    }

    fn tracer(&self) -> Option<Pid> {
        os::tracer_of(self.0)
    }

    fn exit(&self) -> Option<Exit> {
        os::exit_of_zombie(self.0)
    }

    fn disposition(&self, signal: &str) -> Option<Disposition> {
        os::disposition(self.0, signal)
    }
}
