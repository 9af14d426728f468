//! Waiting for a program to start.
//!
//! On Linux the follower catches our own programs' descendants, and on Windows their job announces them. On macOS
//! LLDB does the waiting. Everything else is polled for.

use super::family::Family;
use super::handle::Instance;
use super::program::Program;
use super::registry::{Registry, in_background};
use super::session::Session;
use super::status::Status;
use crate::control::{Monitor, Transition};
use crate::model::{
    Cause, DebuggerKind, Ending, Environment, Exit, Mode, News, Note, Pid, Process, Result, Stop, ThreadId,
};
use crate::os;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Most processes call `exec` right after they are made, so older ones are looked at only in some rounds.
const YOUNG: Duration = Duration::from_millis(200);
const ROUNDS_PER_FULL_LOOK: u64 = 50;

fn answers_to(pid: Pid, name: &str) -> bool {
    let bare = |name: &str| name.rsplit(['/', '\\']).next().unwrap_or(name).trim_end_matches(".exe").to_owned();
    os::names_of(pid).iter().any(|own| bare(own) == bare(name)) && os::is_alive(pid)
}

pub fn processes_named(name: &str) -> Vec<Pid> {
    os::all_processes().into_iter().filter(|pid| *pid != std::process::id() && answers_to(*pid, name)).collect()
}

/// Takes `pid` for the awaited process, unless another was taken first.
fn claim(status: &mut Status, pid: Pid) -> bool {
    let Some(name) = status.awaited.take() else { return false };
    status.process = Some(Process { pid, name });
    true
}

impl Registry {
    /// Makes an instance that waits for a process called `name` to start.
    pub fn wait_for_process(self: &Arc<Self>, name: &str, asked: Option<DebuggerKind>) -> Result<Arc<Instance>> {
        let instance = self.create()?;
        let main_kind = self.main().status().backend.map(|backend| backend.identity().kind);
        instance.session().start(asked.or(main_kind), Environment::new())?;
        let bulletin = instance.family().bulletin.clone();
        let existing: HashSet<Pid> = processes_named(name).into_iter().collect();
        if let Some(pid) = existing.iter().min() {
            bulletin.note(Note::RunningAlready { name: name.to_owned(), pid: *pid });
        }
        // The debugger must be waiting before the caller is told to start the program.
        let backend = instance.session().backend()?;
        let waiter = if self.config().debugger_waits { backend.waiter() } else { None };
        if let Some(waiter) = waiter {
            waiter.await_process(name)?;
        }
        instance.update(|status| {
            if status.apply(Transition::Await) {
                status.awaited = Some(name.to_owned());
            }
        });
        self.list(&instance);
        for other in self.all().iter().filter(|other| other.status().local_pid().is_some()) {
            if let Err(error) = other.session().follow_children_now() {
                bulletin.note(Note::ChildrenMayBeMissed(error));
            }
        }

        let waiting = Arc::downgrade(&instance);
        let registry = self.clone();
        if waiter.is_some() {
            in_background("waitfor", move || ask_debugger(&waiting))?;
        } else {
            in_background("waitfor", move || registry.poll_for(&waiting, &existing))?;
        }
        Ok(instance)
    }

    /// The first instance that waits for the program that `pid` has just become.
    pub(super) fn claim(&self, pid: Pid) -> Option<Arc<Instance>> {
        let claims = |status: &mut Status| {
            status.awaited.as_ref().is_some_and(|name| answers_to(pid, name)) && claim(status, pid)
        };
        self.listed().into_iter().find(|instance| instance.edit(claims))
    }

    /// For a new descendant of a debugged program. Returns whether a debugger is on its way to it.
    pub(super) fn offer(&self, pid: Pid) -> bool {
        self.claim(pid).is_some_and(|waiting| in_background("handover", move || waiting.catch(pid)).is_ok())
    }

    pub(super) fn holds(&self, pid: Pid) -> bool {
        self.all().iter().any(|instance| instance.status().process.is_some_and(|process| process.pid == pid))
    }

    fn poll_for(&self, waiting: &Weak<Instance>, existing: &HashSet<Pid>) {
        let mut first_seen: HashMap<Pid, Instant> = HashMap::new();
        for round in 0u64.. {
            let Some(instance) = waiting.upgrade() else { return };
            let Some(name) = instance.status().awaited else { return };
            let now = Instant::now();
            let since = |pid: Pid| (pid, first_seen.get(&pid).copied().unwrap_or(now));
            first_seen = os::all_processes().into_iter().map(since).collect();
            for (&pid, seen) in &first_seen {
                let is_due = round % ROUNDS_PER_FULL_LOOK == 0 || seen.elapsed() < YOUNG;
                let is_wanted = is_due && !existing.contains(&pid) && answers_to(pid, &name);
                if is_wanted
                    && os::tracer_of(pid).is_none()
                    && !self.holds(pid)
                    && instance.update(|status| claim(status, pid))
                {
                    return instance.catch(pid);
                }
            }
            drop(instance);
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

fn ask_debugger(waiting: &Weak<Instance>) {
    while let Some(instance) = waiting.upgrade()
        && let Status { awaited: Some(_), backend: Some(backend), .. } = instance.status()
        && let Some(waiter) = backend.waiter()
    {
        if let Some(caught) = waiter.awaited_process().transpose()
            && instance.update(|status| status.awaited.take()).is_some()
        {
            let mut session = instance.session();
            let taken = caught.and_then(|(pid, thread)| session.adopt_awaited(pid, thread));
            session.end_wait(taken, Cause::Attached);
        }
        drop(instance);
        std::thread::sleep(POLL_INTERVAL);
    }
}

impl Instance {
    /// Attaches to a process that the follower is holding at its entry.
    pub(super) fn catch_at_entry(&self, pid: Pid, family: Arc<Family>) {
        let mut session = self.session();
        self.edit(|status| status.family = family);
        let taken = session.take_over(pid, Mode::Waitfor);
        session.end_wait(taken, Cause::Caught);
    }

    fn catch(&self, pid: Pid) {
        let mut session = self.session();
        let taken = session.take_process(pid, None, Mode::Waitfor);
        session.end_wait(taken, Cause::Attached);
    }
}

impl Session {
    /// A running program would otherwise notice a new waitfor only at its next stop.
    fn follow_children_now(&mut self) -> Result<()> {
        self.hold()?;
        let debugger = self.active_debugger()?;
        match &mut debugger.run {
            Some(run) => debugger.monitors.children.prepare(&mut run.controller.target),
            None => Ok(()),
        }
    }

    /// Takes on the process that the debugger has waited for and attached to.
    fn adopt_awaited(&mut self, pid: Pid, thread: ThreadId) -> Result<ThreadId> {
        self.backend()?.process().set_attached(Some(pid));
        self.program = Program::of_process(pid);
        self.acquire(Mode::Waitfor, os::process(pid), None)?;
        Ok(thread)
    }

    fn end_wait(&mut self, taken: Result<ThreadId>, cause: Cause) {
        match taken {
            Ok(thread) => self.report_first_stop(Stop { thread, cause }),
            Err(error) => {
                self.drop_debugger();
                let exit = Exit::Other(Ending::NotCaught(error.clone()));
                self.shared.settle(Transition::End(exit), News::NotCaught(error), false);
            }
        }
    }
}
