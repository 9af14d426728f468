//! Turns the changes that run control reports into the status that calls see.

use super::session::Session;
use crate::backend::Event;
use crate::control::{RunEvent, Target, Transition};
use crate::model::{Aftermath, Cause, Death, Ending, Exit, Frame, Mode, News, Note, Pid, State, Stop};
use crate::os;
use std::time::Duration;

const REAPING_LIMIT: Duration = Duration::from_secs(1);
const EXIT_POLL: Duration = Duration::from_millis(2);

impl Session {
    /// It returns as soon as the program runs, so that a hot breakpoint does not keep other calls from the session.
    pub(super) fn apply_events(&mut self) {
        if self.shared.edit(|status| status.is_closed()) {
            self.debugger = None;
            return;
        }
        while let Some(change) = self.next_change() {
            self.apply(change);
            let state = self.shared.state();
            // A process that has just been paused has just been looked at.
            let is_quiet = self.debugger.as_ref().is_some_and(|debugger| debugger.inbox.is_empty());
            if state == State::Running || (state == State::Paused && is_quiet) {
                return;
            }
        }
    }

    fn next_change(&mut self) -> Option<RunEvent> {
        self.share_breakpoints();
        if let Some(change) = self.control(|controller, monitors| controller.poll(monitors)) {
            self.refresh_status();
            return change;
        }
        let inbox = &self.debugger.as_ref()?.inbox;
        while let Some(event) = inbox.pop() {
            if let Event::Died(death) = event {
                return Some(RunEvent::DebuggerDied(death));
            }
        }
        None
    }

    /// Followed children get the breakpoints that their parent has when they start.
    pub(super) fn share_breakpoints(&self) {
        let status = self.shared.status();
        if status.mode == Mode::Launch
            && let Some(inherited) = status.family.inherited.lock().as_mut()
        {
            *inherited = self.breakpoints.inheritable();
        }
    }

    /// Passes on what a stop has shown, also one that is not reported.
    pub(super) fn refresh_status(&mut self) {
        let passes = self.breakpoints.passes();
        let Some(run) = self.current_run_mut() else { return };
        let target = &run.controller.target;
        let has_executed = run.named_execution != target.space.executions;
        run.named_execution = target.space.executions;
        let renamed = if has_executed { target.pid().and_then(os::process) } else { None };
        self.shared.edit(|status| {
            status.passes = passes;
            if renamed.is_some() && status.is_live() {
                status.process = renamed;
            }
        });
    }

    pub(super) fn apply(&mut self, change: RunEvent) {
        match change {
            RunEvent::Resumed => self.show_running(),
            RunEvent::Paused(stop, frame) => self.on_paused(stop, frame),
            RunEvent::Released => self.await_exit(),
            RunEvent::Exited(exit) => self.on_exited(exit),
            RunEvent::Lost(exit) => {
                let pid = self.shared.status().local_pid();
                self.drop_debugger();
                self.tidy_up_after(pid);
                self.on_exited(exit);
            }
            RunEvent::DebuggerDied(death) => self.on_debugger_died(death),
        }
    }

    pub(super) fn show_running(&self) {
        self.shared.update(|status| {
            self.shared.board().withdraw_notice(status.id);
            status.apply(Transition::Resume);
        });
    }

    fn on_paused(&mut self, stop: Stop, frame: Frame) {
        let status = self.shared.status();
        status.family.drain();
        if let Some(run) = self.current_run_mut() {
            run.journal.note_stop(&stop.cause);
        }
        let is_handover = status.id.is_none()
            && status.mode == Mode::Attach
            && status.family.follows_children()
            && stop.cause != Cause::Attached;
        if is_handover {
            self.shared.membership.list();
        }
        let news = if status.mode == Mode::Waitfor && status.stops == 0 {
            News::Caught(status.process)
        } else {
            News::Stopped(stop.cause.clone(), frame)
        };
        self.shared.settle(Transition::Stop(stop), news, is_handover);
    }

    /// When lldb-server dies, the program does not.
    fn tidy_up_after(&self, pid: Option<Pid>) {
        let Some(pid) = pid.filter(|pid| os::is_alive(*pid)) else { return };
        if self.shared.status().mode == Mode::Launch {
            os::kill_process(pid);
        } else {
            os::remove_breakpoints(pid);
        }
    }

    fn on_exited(&mut self, exit: Exit) {
        let status = self.shared.status();
        if matches!(exit, Exit::Other(_)) {
            self.tidy_up_after(status.local_pid());
        }
        status.family.drain();
        self.drop_run();
        if status.mode != Mode::Launch {
            self.drop_debugger();
        } else if let Err(error) = self.sync_breakpoints() {
            tracing::debug!("the breakpoints were not read after an exit: {error:?}");
        }
        if let Some(debugger) = &mut self.debugger {
            debugger.is_spent |= matches!(&exit, Exit::Signal(name) if name == "SIGKILL");
        }
        if let (None, Mode::Attach, Some(process)) = (status.id, status.mode, &status.process) {
            status.family.bulletin.child_ended(process, &exit);
            self.shared.membership.unlist(false);
        }
        self.shared.settle(Transition::End(exit.clone()), News::Exited(exit), false);
    }

    /// For a process that has gone, or has been let go.
    pub(super) fn drop_run(&mut self) {
        let Some(debugger) = &mut self.debugger else { return };
        let Some(run) = debugger.run.take() else { return };
        debugger.monitors.children.end_run();
        debugger.is_spent |= run.controller.target.is_recording;
        self.forget_process(&run.controller.target);
    }

    /// Keeps what outlasts a process: its counts, and its modules.
    pub(super) fn forget_process(&mut self, target: &Target) {
        self.breakpoints.end_run(target);
        if !target.modules().all().is_empty() {
            self.past_modules = target.modules().clone();
        }
        self.shared.edit(|status| {
            status.passes = self.breakpoints.passes();
            status.pauser = None;
        });
    }

    fn on_debugger_died(&mut self, death: Death) {
        let status = self.shared.status();
        status.family.drain();
        let was_watching = self.breakpoints.listed().any(|breakpoint| breakpoint.is_watchpoint());
        self.drop_debugger();
        let aftermath = match status.mode {
            Mode::Launch if status.is_live() => Aftermath::ProgramEnded,
            Mode::Launch => Aftermath::NoProcess,
            Mode::Core => Aftermath::CoreClosed,
            _ if status.local_pid().is_some_and(|pid| !os::is_alive(pid)) => Aftermath::AlreadyEnded,
            Mode::Attach | Mode::Waitfor if os::CAN_REMOVE_BREAKPOINTS && !was_watching => Aftermath::Repaired,
            _ => Aftermath::AtRisk,
        };
        let ending = Ending::DebuggerDied(death, aftermath);
        if status.is_live() || status.state() == State::Waiting {
            self.shared.settle(Transition::End(Exit::Other(ending.clone())), News::DebuggerDied(ending), false);
        } else {
            self.note(Note::DebuggerDied(ending));
        }
    }

    /// No debugger watches a process that was released, so a thread does, and reports its end as a debugger would.
    fn await_exit(&self) {
        let status = self.shared.status();
        let (Some(debugger), Some(pid)) = (&self.debugger, status.local_pid()) else { return };
        let shared = self.shared.clone();
        let backend = debugger.backend.clone();
        let inbox = debugger.inbox.clone();
        let watch = move || {
            let is_current = || shared.status().generation == status.generation;
            while is_current() && os::is_alive(pid) {
                std::thread::sleep(EXIT_POLL);
            }
            let mut exit = None;
            os::poll_until(REAPING_LIMIT, || {
                exit = os::exit_of_zombie(pid).or_else(|| backend.process().exit_of_orphan(pid));
                exit.is_some()
            });
            if is_current() {
                inbox.push(Event::Exited(exit.unwrap_or(Exit::Other(Ending::DuringLeakCheck))));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("leak-check".into()).spawn(watch) {
            tracing::debug!("nothing can wait for the exit: {error}");
            debugger.inbox.push(Event::Exited(Exit::Other(Ending::DuringLeakCheck)));
        }
    }
}
