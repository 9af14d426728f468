//! Handing followed processes to debuggers: for a waitfor, for `follow_children`, and on request.

use super::family::Family;
use super::handle::Instance;
use super::program::Program;
use super::registry::{Registry, in_background};
use super::session::Session;
use super::status::Status;
use super::targets::live_process;
use crate::backend::{Halt, Reason};
use crate::model::{
    Cause, DebuggerKind, Environment, Exit, Mode, Note, Pid, Process, ProgramError, Result, Stop, ThreadId,
};
use crate::monitors::breakpoints::Spec;
use crate::monitors::{EntryStop, MainTrap, TestMonitor, is_in_death_test};
use crate::os::{self, Follower, Sighting, Watcher};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

const HANDOVER_LIMIT: Duration = Duration::from_secs(5);
/// The server, its client, and what started that.
const OWN_GENERATIONS: usize = 3;

/// Decides, for one instance's follower, which descendants get a debugger.
struct Guardian {
    registry: Arc<Registry>,
    family: Weak<Family>,
    kind: DebuggerKind,
}

/// A followed child that the follower leaves stopped for a debugger.
struct Handover {
    pid: Pid,
    kind: DebuggerKind,
    family: Arc<Family>,
    breakpoints: Vec<Spec>,
    /// A thread, and a signal that the follower took from it and that would not come again by itself.
    owed_signal: Option<(Pid, String)>,
}

impl Watcher for Guardian {
    fn wants(&self, process: &Process, sighting: &Sighting) -> bool {
        let pid = process.pid;
        let Some(family) = self.family.upgrade() else { return false };
        if matches!(sighting, Sighting::Executed | Sighting::Started)
            && let Some(waiting) = self.registry.claim(pid)
        {
            return in_background("handover", move || waiting.catch_at_entry(pid, family)).is_ok();
        }
        let Some(breakpoints) = family.inherited.lock().clone() else { return false };
        if is_in_death_test(pid) {
            return false;
        }
        let mut owed_signal = None;
        if let Sighting::Crashing { thread, signal, recurs } = sighting {
            if !recurs {
                owed_signal = Some((*thread, signal.clone()));
            }
        } else if matches!(sighting, Sighting::Started) {
            if self.registry.holds(pid) {
                return false;
            }
        } else {
            let has_places = !breakpoints.is_empty() || family.awaits_entry.load(Ordering::Relaxed);
            let is_wanted = |program: Program| {
                (has_places && program.image.has_debug_info())
                    || (family.tests().is_some() && program.image.test_framework().is_some())
            };
            if !(has_places || family.tests().is_some()) || !Program::of_process(pid).is_some_and(is_wanted) {
                return false;
            }
        }
        self.debug(process.clone(), Handover { pid, kind: self.kind, family, breakpoints, owed_signal })
    }

    fn ended(&self, process: &Process, exit: Exit) {
        if let Some(family) = self.family.upgrade()
            && (family.follows_children() || matches!(exit, Exit::Signal(_)))
        {
            family.bulletin.child_ended(process, &exit);
        }
    }
}

impl Guardian {
    /// Returns whether a debugger is on its way.
    fn debug(&self, process: Process, handover: Handover) -> bool {
        let family = handover.family.clone();
        let Ok(child) = self.registry.create() else {
            family.bulletin.note(Note::NoInstanceForChildren);
            return false;
        };
        self.registry.keep(&child);
        family.has_debugged_children.store(true, Ordering::Relaxed);
        let follow = move || {
            let pid = process.pid;
            let Err(error) = child.session().follow(handover) else { return };
            family.bulletin.note(Note::ChildNotDebugged { process, error });
            child.close();
            child.membership.unlist(false);
            os::unpause(pid);
        };
        in_background("handover", follow).is_ok()
    }
}

impl Session {
    /// Attaches to a process that the follower has left stopped.
    pub(super) fn take_over(&mut self, pid: Pid, mode: Mode) -> Result<ThreadId> {
        os::poll_until(HANDOVER_LIMIT, || os::is_ready_to_attach(pid));
        // Otherwise the process would stop again at the next two resumes.
        let _unpause = scopeguard::guard(pid, os::unpause);
        self.take_process(pid, None, mode)
    }

    /// Debugs a followed child unseen. It gets a number if it stops.
    fn follow(&mut self, handover: Handover) -> Result<()> {
        let Handover { pid, kind, family, breakpoints, owed_signal } = handover;
        self.start(Some(kind), Environment::new())?;
        self.shared.edit(|status| status.family = family.clone());
        let thread = self.take_over(pid, Mode::Attach)?;
        if let Some(run) = self.current_run_mut() {
            run.controller.hold_attached(Halt { thread, pc: 0, reason: Reason::Incidental });
        }
        for spec in breakpoints {
            self.add(spec, true)?;
        }
        if family.awaits_entry.load(Ordering::Relaxed)
            && let Some(run) = self.current_run_mut()
        {
            let main = MainTrap::plant(&mut run.controller.target, false)?;
            run.monitors.entry = EntryStop::of_child(main, family.awaits_entry.clone());
        }
        if let Some(log) = family.tests()
            && let Some(run) = self.current_run_mut()
        {
            run.monitors.tests =
                Some(TestMonitor::new(log.clone(), MainTrap::plant(&mut run.controller.target, false)?));
        }
        if let Some((thread, signal)) = owed_signal {
            os::signal_thread(pid, thread, &signal);
        }
        self.apply_events();
        Ok(())
    }
}

/// Whether `pid` descends from the instance's program, also through a parent that has ended.
fn is_descendant(pid: Pid, status: &Status) -> bool {
    let orphans = status.orphans();
    orphans.contains(&pid)
        || status.local_pid().into_iter().chain(orphans).any(|root| os::descendants(root).contains(&pid))
}

impl Registry {
    pub(super) fn start_follower(self: Arc<Self>, family: &Arc<Family>, kind: DebuggerKind) -> Follower {
        Follower::start(Guardian { registry: self, family: Arc::downgrade(family), kind })
    }

    /// Attaches `instance` to `pid`. A descendant of one of our programs shares its output, and is handed over by
    /// the follower, which works where only ancestors may trace.
    pub fn attach(
        &self,
        instance: &Arc<Instance>,
        pid: Pid,
        program: Option<&str>,
        asked: Option<DebuggerKind>,
    ) -> Result<()> {
        let ancestors = std::iter::successors(Some(std::process::id()), |own| os::parent_of(*own));
        if ancestors.take(OWN_GENERATIONS).any(|own| own == pid) {
            return Err(ProgramError::OwnProcess(pid).into());
        }
        let all = self.all();
        if let Some(holder) = all.iter().map(|other| other.status()).find(|status| status.local_pid() == Some(pid)) {
            return Err(ProgramError::AlreadyDebugged(pid, holder.id).into());
        }
        live_process(pid)?;
        let is_parent = |other: &&Arc<Instance>| !Arc::ptr_eq(other, instance) && is_descendant(pid, &other.status());
        if os::CAN_FOLLOW
            && let Some(parent) = all.iter().find(is_parent)
        {
            return take_from_parent(instance, parent, pid, asked);
        }
        instance.session().attach(pid, program, asked)
    }
}

fn take_from_parent(instance: &Instance, parent: &Instance, pid: Pid, asked: Option<DebuggerKind>) -> Result<()> {
    let mut parents_session = parent.session();
    let follower = parents_session.active_debugger()?.monitors.children.follower();
    let kind = asked.or(parents_session.kind());
    drop(parents_session);

    let mut session = instance.session();
    session.start(kind, Environment::new())?;
    let family = parent.family();
    instance.edit(|status| status.family = family);
    if let Some(follower) = &follower {
        follower.hand_over(pid);
    }
    let thread = session.take_over(pid, Mode::Attach)?;
    session.report_first_stop(Stop { thread, cause: Cause::Attached });
    Ok(())
}
