//! Catching child processes: for a waitfor, for `follow_children`, and on request.
//!
//! The debugger of a process sees its forks first. It keeps the newborn stopped while we put it on hold, then lets it
//! go, and our follower takes it and all its descendants. The follower hands any of them to a debugger of its own.

use super::breakpoints::{Role, Spec};
use super::reducer::Request;
use super::targets::program_of;
use super::{Family, Instance, Notice, NoticeKind, Registry, Session};
use crate::backend::{ForkHook, Kind};
use crate::model::*;
use crate::os::{self, Follower, Held, Sighting, Watcher};
use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const HANDOVER_LIMIT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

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
            return in_background(move || waiting.catch(pid, Some(family)));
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

fn in_background(work: impl FnOnce() + Send + 'static) -> bool {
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
    fn take_over(&mut self, pid: Pid, mode: Mode) -> Result<ThreadId> {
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

impl Instance {
    /// Attaches a waitfor instance to its process. With a `family`, the follower is holding that at its entry.
    fn catch(&self, pid: Pid, family: Option<Arc<Family>>) {
        let mut session = self.session();
        let (taken, cause) = match family {
            Some(family) => {
                self.status.lock().family = family;
                (session.take_over(pid, Mode::Waitfor), Cause::Caught)
            }
            None => (session.take_process(pid, None, Mode::Waitfor), Cause::Attached),
        };
        match taken {
            Ok(thread) => session.publish(Stop { thread, cause }),
            Err(error) => {
                session.drop_debugger();
                let id = self.update(|status| {
                    (status.state, status.exit) =
                        (State::Exited, Some(Exit::Other(format!("the process was not caught: {error}"))));
                    status.stops += 1;
                    status.id
                });
                id.into_iter().for_each(|id| {
                    self.registry.announce(Notice {
                        id,
                        kind: NoticeKind::WaitforFailed,
                        text: error.to_string(),
                        is_handover: false,
                    })
                });
            }
        }
    }

    /// Looks for the awaited process outside our own tree, where nothing tells us of an `exec`.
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
                return instance.catch(pid, None);
            }
            drop(instance);
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl super::Status {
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
    fn is_awaiting(&self) -> bool {
        self.listed().iter().any(|instance| instance.status.lock().awaited.is_some())
    }

    fn holds(&self, pid: Pid) -> bool {
        self.all()
            .iter()
            .any(|instance| instance.status.lock().process.as_ref().is_some_and(|process| process.pid == pid))
    }

    /// The first instance that waits for the program that `pid` has just become.
    fn claim(&self, pid: Pid) -> Option<Arc<Instance>> {
        let claims = |status: &mut super::Status| {
            status.awaited.as_ref().is_some_and(|name| answers_to(pid, name)) && status.claim(pid)
        };
        self.listed().into_iter().find(|instance| claims(&mut instance.status.lock()))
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
        let polled = Arc::downgrade(&instance);
        in_background(move || Instance::poll_for(&polled, &existing));
        Ok(instance)
    }

    /// Attaches `instance` to `pid`. A descendant of one of our programs shares its output, and is handed over by
    /// the follower, which works where only ancestors may trace.
    pub fn attach(&self, instance: &Arc<Instance>, pid: Pid, program: Option<&str>, asked: Option<Kind>) -> Result<()> {
        if pid == std::process::id()
            || os::descendants(pid).contains(&std::process::id()) && os::parent_of(std::process::id()) == Some(pid)
        {
            refuse!("process {pid} is this server or its client, and pausing it would stop all replies");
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
