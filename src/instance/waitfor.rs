//! Waiting for a program to start.
//!
//! On Linux the follower catches our own programs' descendants, and on Windows their job announces them. On macOS
//! LLDB does the waiting. Everything else is polled for.

use super::children::in_background;
use super::{Family, Instance, Notice, NoticeKind, Registry, Session, Status};
use crate::backend::Kind;
use crate::model::*;
use crate::os;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Instance {
    /// Attaches to a process that the follower is holding at its entry.
    pub(super) fn catch_at_entry(&self, pid: Pid, family: Arc<Family>) {
        let mut session = self.session();
        self.status.lock().family = family;
        let taken = session.take_over(pid, Mode::Waitfor);
        session.end_wait(taken, Cause::Caught);
    }

    fn catch(&self, pid: Pid) {
        let mut session = self.session();
        let taken = session.take_process(pid, None, Mode::Waitfor);
        session.end_wait(taken, Cause::Attached);
    }

    fn ask_debugger_for(this: &Weak<Self>) {
        while let Some(instance) = this.upgrade()
            && let Status { awaited: Some(_), backend: Some(backend), .. } = instance.status()
        {
            if let Some(caught) = backend.awaited_process().transpose()
                && instance.update(|status| status.awaited.take()).is_some()
            {
                let mut session = instance.session();
                let taken = caught.map(|(pid, thread)| {
                    session.adopt_awaited(pid);
                    thread
                });
                session.end_wait(taken, Cause::Attached);
            }
            drop(instance);
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn poll_for(this: &Weak<Self>, existing: &HashSet<Pid>) {
        let mut first_seen: HashMap<Pid, Instant> = HashMap::new();
        for round in 0u64.. {
            let Some(instance) = this.upgrade() else { return };
            let Some(name) = instance.status().awaited else { return };
            let now = Instant::now();
            first_seen = os::all_processes()
                .into_iter()
                .map(|pid| (pid, first_seen.get(&pid).copied().unwrap_or(now)))
                .collect();
            // Most processes call `exec` right after they are made, so older ones are looked at less often.
            let is_due = |seen: &Instant| round % 50 == 0 || (round > 0 && seen.elapsed() < Duration::from_millis(200));
            let mut due =
                first_seen.iter().filter(|(pid, seen)| is_due(seen) && !existing.contains(pid)).map(|(pid, _)| *pid);
            if let Some(pid) = due
                .find(|pid| answers_to(*pid, &name) && os::tracer_of(*pid).is_none() && !instance.registry.holds(*pid))
                && instance.update(|status| status.claim(pid))
            {
                return instance.catch(pid);
            }
            drop(instance);
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Session {
    fn end_wait(&mut self, taken: Result<ThreadId>, cause: Cause) {
        let error = match taken {
            Ok(thread) => return self.publish(Stop { thread, cause }),
            Err(error) => error,
        };
        self.drop_debugger();
        let id = self.shared.update(|status| {
            status.exit = Some(Exit::Other(Ending::NotCaught(error.clone())));
            status.state = State::Exited;
            status.stops += 1;
            status.id
        });
        if let Some(id) = id {
            let notice = Notice { id, kind: NoticeKind::WaitforFailed, text: error.to_string(), is_handover: false };
            self.shared.registry.announce(notice);
        }
    }
}

impl Status {
    /// Takes `pid` for the awaited process, unless another was taken first.
    fn claim(&mut self, pid: Pid) -> bool {
        self.awaited.take().map(|name| self.process = Some(Process { pid, name })).is_some()
    }
}

fn answers_to(pid: Pid, name: &str) -> bool {
    let bare = |name: &str| name.rsplit(['/', '\\']).next().unwrap_or(name).trim_end_matches(".exe").to_owned();
    os::names_of(pid).iter().any(|own| bare(own) == bare(name)) && os::is_alive(pid)
}

impl Registry {
    pub(super) fn is_awaiting(&self) -> bool {
        self.listed().iter().any(|instance| instance.status.lock().awaited.is_some())
    }

    fn holds(&self, pid: Pid) -> bool {
        self.all()
            .iter()
            .any(|instance| instance.status.lock().process.as_ref().is_some_and(|process| process.pid == pid))
    }

    /// The first instance that waits for the program that `pid` has just become.
    pub(super) fn claim(&self, pid: Pid) -> Option<Arc<Instance>> {
        let claims = |status: &mut Status| {
            status.awaited.as_ref().is_some_and(|name| answers_to(pid, name)) && status.claim(pid)
        };
        self.listed().into_iter().find(|instance| claims(&mut instance.status.lock()))
    }

    /// For a new descendant of a debugged program. Returns whether a debugger is on its way to it.
    pub(super) fn offer(&self, pid: Pid) -> bool {
        self.claim(pid).is_some_and(|waiting| in_background(move || waiting.catch(pid)))
    }

    pub fn processes_named(name: &str) -> Vec<Pid> {
        os::all_processes().into_iter().filter(|pid| *pid != std::process::id() && answers_to(*pid, name)).collect()
    }

    /// Makes an instance that waits for a process called `name` to start.
    pub fn wait_for_process(self: &Arc<Self>, name: &str, asked: Option<Kind>) -> Result<Arc<Instance>> {
        let instance = self.create()?;
        let main_kind = self.main().status().backend.map(|backend| backend.identity().kind);
        instance.session().start(asked.or(main_kind), Environment::new())?;
        let existing: HashSet<Pid> = Self::processes_named(name).into_iter().collect();
        if let Some(pid) = existing.iter().min() {
            instance.family().note(format!(
                "{name} is running already as PID {pid}; only a new one is caught, so use debug_attach for that one"
            ));
        }
        // The debugger must be waiting before the caller is told to start the program.
        let backend = instance.session().backend()?;
        let debugger_waits = self.config.debugger_waits && backend.await_process(name)?;
        instance.update(|status| {
            (status.state, status.mode, status.awaited) = (State::Waiting, Mode::Waitfor, Some(name.to_owned()))
        });
        self.list(&instance);
        for other in self.all().iter().filter(|other| other.status().local_pid().is_some()) {
            let mut session = other.session();
            if let Err(error) = session.halted(Session::sync_following) {
                instance.family().note(format!("children of one instance can be missed: {error}"));
            }
        }
        let waiting = Arc::downgrade(&instance);
        in_background(move || match debugger_waits {
            true => Instance::ask_debugger_for(&waiting),
            false => Instance::poll_for(&waiting, &existing),
        });
        Ok(instance)
    }
}
