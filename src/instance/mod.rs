//! An instance: one debugger and its program. This layer owns run state, breakpoints, stepping and program output.
//!
//! What any call may ask at any time is in [`Shared`], behind short locks. The rest is the [`Session`], whose lock is
//! held while talking to the debugger and never while waiting for the program.

mod breakpoints;
mod children;
mod detached;
mod endings;
mod evaluation;
mod family;
mod hits;
mod inbox;
mod libraries;
mod live;
mod output;
mod paused;
mod pausing;
mod placing;
mod probes;
mod program;
mod raw;
mod reducer;
mod registry;
mod rows;
mod run;
mod session;
mod signals;
mod stepping;
mod targets;

mod waitfor;
mod watch;

pub use crate::inspect::{Evaluated, MemoryObject as Object};
pub use breakpoints::{Action, Breakpoint, Role, Spec, Target, Trace};
pub use family::Family;
pub use output::{Line, NewOutput, Output};
pub use paused::Paused;
pub use raw::RawEffect;
pub use reducer::{Leg, Request};
pub use registry::{Config, Notice, NoticeKind, Registry};
pub use rows::{Row, Rows};
pub use session::{Seen, Session};
pub use watch::Watch;

use crate::backend::Backend;
use crate::model::*;
use inbox::Inbox;
use parking_lot::{Mutex, MutexGuard};
use std::sync::{Arc, Weak};

pub struct Instance {
    shared: Arc<Shared>,
    session: Mutex<Session>,
}

pub struct Shared {
    pub registry: Arc<Registry>,
    status: Mutex<Status>,
    inbox: Inbox,
    instance: Weak<Instance>,
}

#[derive(Clone, Default)]
pub struct Status {
    /// `None` while the instance is the server's own: a second run, or a followed child that has not stopped.
    pub id: Option<InstanceId>,
    pub state: State,
    pub mode: Mode,
    pub process: Option<Process>,
    /// Rises with every stop and exit.
    pub stops: u64,
    /// Rises whenever the process is replaced or given up.
    pub generation: u64,
    pub stop: Option<Stop>,
    pub exit: Option<Exit>,
    /// The name that a waitfor instance waits for.
    pub awaited: Option<String>,
    /// How many calls are waiting for this instance to stop.
    pub waiters: usize,
    /// How often conditions and trace points were passed in this run.
    pub passes: u64,
    pub is_recording: bool,
    pub family: Arc<Family>,
    pub backend: Option<Arc<dyn Backend>>,
    /// Why the next stop is wanted, if it is to be reported.
    pause_request: Option<Cause>,
    /// We have sent a signal to stop the program, and may yet see it arrive.
    pausing: bool,
    /// The instance was ended for good, and must start no debugger.
    closed: bool,
    was_killed: bool,
    /// The debugger has reported a stop, and we are working out what to make of it.
    is_deciding: bool,
    /// An interrupt came between two runs of a series.
    missed_interrupt: bool,
    /// A second run that a call on this instance is waiting for. An interrupt goes to that.
    proxy: Weak<Instance>,
}

impl Status {
    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Running | State::Paused)
    }

    /// The debugger has state from the last run that would spoil another: a recording's settings, or whatever it was
    /// doing when the process was killed from outside.
    fn has_spent_debugger(&self) -> bool {
        self.is_recording || self.was_killed
    }

    /// The process, if it is alive on this machine.
    pub fn local_pid(&self) -> Option<Pid> {
        self.process.as_ref().filter(|_| self.is_live() && self.mode.is_local()).map(|process| process.pid)
    }
}

impl Instance {
    fn new(registry: &Arc<Registry>, id: Option<InstanceId>) -> Arc<Self> {
        Arc::new_cyclic(|instance| {
            let status = Mutex::new(Status { id, ..Status::default() });
            let shared = Arc::new(Shared {
                registry: registry.clone(),
                status,
                inbox: Inbox::default(),
                instance: instance.clone(),
            });
            Self { session: Mutex::new(Session::new(shared.clone())), shared }
        })
    }

    /// The session, with every event so far applied to it.
    pub fn session(&self) -> MutexGuard<'_, Session> {
        let mut session = self.session.lock();
        session.apply_events();
        session
    }
}

impl std::ops::Deref for Instance {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.inbox.close();
        let backend = self.status.lock().backend.take();
        backend.into_iter().for_each(|backend| backend.hang_up());
    }
}

impl Shared {
    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub fn state(&self) -> State {
        self.status.lock().state
    }

    pub fn family(&self) -> Arc<Family> {
        self.status.lock().family.clone()
    }

    fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        let result = change(&mut self.status.lock());
        self.registry.ring();
        result
    }

    /// Remembers an interrupt for a call that is between two runs.
    pub fn note_interrupt(&self) {
        self.status.lock().missed_interrupt = true;
    }

    pub fn take_missed_interrupt(&self) -> bool {
        std::mem::take(&mut self.status.lock().missed_interrupt)
    }

    /// Sends interrupts to `other` until the guard is dropped.
    pub fn lend_interrupt<'a>(&'a self, other: &Instance) -> impl Drop + use<'a> {
        self.status.lock().proxy = other.instance.clone();
        OnDrop(|| self.status.lock().proxy = Weak::new())
    }

    /// The instance that an interrupt of this one is meant for.
    pub fn proxy(&self) -> Option<Arc<Instance>> {
        self.status.lock().proxy.upgrade()
    }

    /// Counts the caller as waiting until the guard is dropped, so that a stop goes to it and makes no notice.
    pub fn waiting(&self) -> impl Drop + '_ {
        self.status.lock().waiters += 1;
        OnDrop(|| self.update(|status| status.waiters -= 1))
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
