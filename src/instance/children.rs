//! Following child processes, and handing them to debuggers: for a waitfor, for `follow_children`, and on request.
//!
//! The debugger of a process sees its forks first. It keeps the newborn stopped while we put it on hold, then lets it
//! go, and our follower takes it and all its descendants. The follower hands any of them to a debugger of its own.

use super::breakpoints::{Role, Spec};
use super::reducer::Request;
use super::targets::program_of;
use super::{Family, Instance, Registry, Session};
use crate::backend::{ForkHook, Kind};
use crate::model::*;
use crate::os::{self, Follower, Held, Sighting, Watcher};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

const HANDOVER_LIMIT: Duration = Duration::from_secs(5);

/// Decides, for one instance's follower, which descendants get a debugger.
struct Guardian {
    registry: Arc<Registry>,
    family: Weak<Family>,
    kind: Option<Kind>,
}

impl Watcher for Guardian {
    fn wants(&self, process: &Process, sighting: &Sighting) -> bool {
        let (pid, Some(family)) = (process.pid, self.family.upgrade()) else { return false };
        if let Some(waiting) = matches!(sighting, Sighting::Executed).then(|| self.registry.claim(pid)).flatten() {
            return in_background(move || waiting.catch_at_entry(pid, family));
        }
        let Some(breakpoints) = family.inherited.lock().clone() else { return false };
        let crash = match sighting {
            Sighting::Crashing { thread, signal, recurs } => Some((*thread, Some(signal.clone()).filter(|_| !recurs))),
            _ if (breakpoints.is_empty() && !family.awaits_entry.load(Ordering::Relaxed))
                || !program_of(pid).is_some_and(|program| program.image.has_own_debug_info()) =>
            {
                return false;
            }
            _ => None,
        };
        let Ok(child) = self.registry.create() else {
            family.note(
                "some children ran without a debugger, since all instances were in use; see --max-instances".into(),
            );
            return false;
        };
        let (kind, process) = (self.kind, process.clone());
        self.registry.keep(&child);
        family.has_debugged_children.store(true, Ordering::Relaxed);
        in_background(move || {
            if let Err(error) = child.session().follow(pid, kind, &family, breakpoints, crash) {
                family.note(format!("{process} could not be debugged, and runs on: {error}"));
                child.close();
                child.registry.remove(&child);
                os::unpause(pid);
            }
        })
    }

    fn ended(&self, process: &Process, exit: Exit) {
        let is_news = |family: &Arc<Family>| family.follows_children() || matches!(exit, Exit::Signal(_));
        self.family.upgrade().filter(is_news).into_iter().for_each(|family| family.child_ended(process, &exit));
    }
}

pub(super) fn in_background(work: impl FnOnce() + Send + 'static) -> bool {
    std::thread::Builder::new().name("handover".into()).stack_size(8 << 20).spawn(work).is_ok()
}

impl Session {
    /// Starts or stops following the children, as is needed now. The program must not be running.
    pub(super) fn sync_following(&mut self) -> Result<()> {
        let status = self.shared.status();
        if let Some(inherited) = status.family.inherited.lock().as_mut().filter(|_| status.mode == Mode::Launch) {
            *inherited = self.table.inheritable();
        }
        let wanted = os::CAN_FOLLOW
            && status.mode.is_local()
            && (status.family.follows_children() || self.shared.registry.is_awaiting());
        if wanted && (self.follower.is_none() || !self.holds_forks) {
            let follower = self.follower();
            let untraced = status
                .local_pid()
                .map(os::descendants)
                .unwrap_or_default()
                .into_iter()
                .chain(self.backend()?.process().orphans());
            untraced.filter(|pid| os::tracer_of(*pid).is_none()).for_each(|pid| follower.follow(Held::running(pid)));
            let follower = Arc::downgrade(&follower);
            let hook: ForkHook = Arc::new(move |parent| {
                follower
                    .upgrade()
                    .iter()
                    .for_each(|follower| Held::newborns(parent).into_iter().for_each(|child| follower.follow(child)))
            });
            self.backend()?.hold_forks(Some(hook))?;
        } else if !wanted && self.holds_forks {
            self.backend()?.hold_forks(None)?;
            self.follower = None;
        }
        self.holds_forks = wanted;
        Ok(())
    }

    fn follower(&mut self) -> Arc<Follower> {
        let guardian = Guardian {
            registry: self.shared.registry.clone(),
            family: Arc::downgrade(&self.shared.family()),
            kind: self.kind,
        };
        self.follower.get_or_insert_with(|| Arc::new(Follower::start(guardian))).clone()
    }

    /// Attaches to a process that the follower has left stopped.
    pub(super) fn take_over(&mut self, pid: Pid, mode: Mode) -> Result<ThreadId> {
        os::poll_until(HANDOVER_LIMIT, || os::is_ready_to_attach(pid));
        let taken = self.take_process(pid, None, mode);
        // Otherwise the process would stop again at the next two resumes.
        os::unpause(pid);
        taken
    }

    /// Debugs a followed child unseen. It gets a number if it stops. `crash` is the thread that is about to crash,
    /// and the signal to send it if the crash would not happen again by itself.
    fn follow(
        &mut self,
        pid: Pid,
        kind: Option<Kind>,
        family: &Arc<Family>,
        breakpoints: Vec<Spec>,
        crash: Option<(Pid, Option<String>)>,
    ) -> Result<()> {
        self.start(kind, Environment::new())?;
        self.shared.status.lock().family = family.clone();
        self.focus = FrameRef::top(self.take_over(pid, Mode::Attach)?);
        for spec in breakpoints {
            self.add(spec, Role::User)?;
        }
        if family.awaits_entry.load(Ordering::Relaxed) {
            self.add(Spec::at(Location::function("main")), Role::Main { is_sanitized: false })?;
        }
        if let Some((thread, Some(signal))) = crash {
            os::signal_thread(pid, thread, &signal);
        }
        self.resume(Request::proceed())
    }
}

impl Registry {
    /// Attaches `instance` to `pid`. A descendant of one of our programs shares its output, and is handed over by
    /// the follower, which works where only ancestors may trace.
    pub fn attach(&self, instance: &Arc<Instance>, pid: Pid, program: Option<&str>, asked: Option<Kind>) -> Result<()> {
        if std::iter::successors(Some(std::process::id()), |own| os::parent_of(*own)).take(3).any(|own| own == pid) {
            refuse!("process {pid} is this server or what started it, and pausing it could stop all replies");
        }
        let others = self.all();
        if let Some(holder) = others.iter().map(|other| other.status()).find(|status| status.local_pid() == Some(pid)) {
            refuse!(
                "process {pid} is already traced, by {}",
                holder
                    .id
                    .map_or("a followed child's debugger".into(), |id| format!("debugger #{id}; use debugger_id={id}"))
            );
        }
        os::process(pid)
            .filter(|_| os::is_alive(pid))
            .context(format!("there is no process {pid}; it may have ended"))?;
        let is_ancestor = |other: &&Arc<Instance>| {
            let status = other.status();
            let orphans = status.backend.as_ref().map(|backend| backend.process().orphans()).unwrap_or_default();
            orphans.contains(&pid)
                || status.local_pid().into_iter().chain(orphans).any(|root| os::descendants(root).contains(&pid))
        };
        let Some(parent) =
            others.iter().filter(|other| os::CAN_FOLLOW && !Arc::ptr_eq(other, instance)).find(is_ancestor)
        else {
            return instance.session().attach(pid, program, asked);
        };
        let (follower, kind) = {
            let mut parent = parent.session();
            (parent.follower(), parent.kind)
        };
        let mut session = instance.session();
        session.start(asked.or(kind), Environment::new())?;
        instance.status.lock().family = parent.family();
        follower.hand_over(pid);
        let thread = session.take_over(pid, Mode::Attach)?;
        session.publish(Stop { thread, cause: Cause::Attached });
        Ok(())
    }
}
