//! Run control on the fake debugger and a fake process, for tests.

use super::controller::{Controller, RunEvent};
use super::host::HostProcess;
use super::inbox::Inbox;
use super::monitor::Monitor;
use super::request::Request;
use super::surroundings::Surroundings;
use super::target::Target;
use crate::backend::fake::FakeDebugger;
use crate::backend::{Event, Halt, NativeId, Reason};
use crate::model::{Cause, Exit, Mode, Pid, Stop, ThreadId};
use crate::os::Disposition;
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;

pub struct Rig {
    pub debugger: Arc<FakeDebugger>,
    pub process: Arc<FakeProcess>,
    pub controller: Controller,
}

#[derive(Default)]
pub struct FakeProcess(Mutex<FakeProcessState>);

#[derive(Default)]
pub struct FakeProcessState {
    pub pauses: u32,
    /// A SIGSTOP was sent and has not been undone. With no debugger to swallow it, it stops the process.
    pub has_sigstop: bool,
    pub exit: Option<Exit>,
}

impl FakeProcess {
    pub fn state(&self) -> MutexGuard<'_, FakeProcessState> {
        self.0.lock()
    }
}

impl HostProcess for FakeProcess {
    fn pid(&self) -> Pid {
        // No system has this one.
        Pid::MAX
    }

    fn pause(&self) -> bool {
        let mut state = self.state();
        state.pauses += 1;
        state.has_sigstop = true;
        true
    }

    fn unpause(&self) {
        self.state().has_sigstop = false;
    }

    fn withdraw_pause(&self) {
        self.unpause();
    }

    fn is_about_to_stop(&self) -> bool {
        self.state().has_sigstop
    }

    fn is_held(&self) -> bool {
        false
    }

    fn is_alive(&self) -> bool {
        self.state().exit.is_none()
    }

    fn is_dying(&self) -> bool {
        !self.is_alive()
    }

    fn is_untraced(&self) -> bool {
        false
    }

    fn tracer(&self) -> Option<Pid> {
        None
    }

    fn exit(&self) -> Option<Exit> {
        self.state().exit.clone()
    }

    fn disposition(&self, _signal: &str) -> Option<Disposition> {
        Some(Disposition::Default)
    }
}

pub fn signal(thread: ThreadId, name: &str) -> Halt {
    Halt { thread, pc: 0x1000, reason: Reason::Signal(name.to_owned()) }
}

/// The fake numbers its breakpoints from 1.
pub fn hit(thread: ThreadId, number: u32) -> Halt {
    Halt { thread, pc: number.into(), reason: Reason::Hit(vec![NativeId::Breakpoint(number)]) }
}

/// The stop in a change, if it is one.
pub fn stop_in(change: Option<RunEvent>) -> Option<Stop> {
    if let Some(RunEvent::Paused(stop, _)) = change { Some(stop) } else { None }
}

impl Rig {
    /// A program that runs.
    pub fn new(mode: Mode) -> Self {
        let inbox = Arc::new(Inbox::default());
        let sink = inbox.clone();
        let debugger = Arc::new(FakeDebugger::new(Box::new(move |event| sink.push(event))));
        debugger.state().line = 1;
        let surroundings = Surroundings {
            debugger: debugger.clone(),
            inbox,
            bulletin: Arc::default(),
            sources: Arc::default(),
            formatters: Arc::default(),
            visualisers: Default::default(),
            program: None,
            program_path: None,
        };
        let process = Arc::new(FakeProcess::default());
        let local: Option<Arc<dyn HostProcess>> = if mode.is_local() { Some(process.clone()) } else { None };
        Self { debugger, process, controller: Controller::new(Target::new(surroundings, mode), local) }
    }

    pub fn paused(mode: Mode) -> Self {
        let mut rig = Self::new(mode);
        rig.controller.pause(Stop { thread: 1, cause: Cause::Attached }, &mut []);
        rig
    }

    /// Has the debugger report a stop, and returns what run control makes of it.
    pub fn stop(&mut self, halts: &[Halt], monitor: &mut dyn Monitor) -> Option<RunEvent> {
        self.debugger.report(Event::Stopped(halts.to_vec()));
        self.controller.poll(&mut [monitor])
    }

    pub fn proceed(&mut self, monitor: &mut dyn Monitor) -> Option<RunEvent> {
        self.controller.resume(&Request::proceed(), &mut [monitor]).unwrap()
    }

    pub fn resumes(&self) -> usize {
        self.debugger.state().resumes.len()
    }
}
