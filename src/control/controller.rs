//! Run control for one process: resuming it, holding it, and turning the debugger's events into changes.

use super::goal::Goal;
use super::halted::Halted;
use super::host::HostProcess;
use super::judging::{Claimed, Judge};
use super::leaps::LeapTraps;
use super::live::LiveSnapshot;
use super::monitor::Monitors;
use super::pauser::{PAUSE_LIMIT, PAUSE_RETRY, Pauser};
use super::request::Request;
use super::target::Target;
use crate::backend::{Event, Halt};
use crate::inspect::Inspector;
use crate::model::{Cause, Death, Exit, Frame, FrameRef, Motion, Result, RunError, State, Stop, is_fault_signal};
use crate::os::Disposition;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

pub struct Controller {
    pub target: Target,
    pub(super) stance: Stance,
    pub(super) goal: Goal,
    pub(super) leap_traps: LeapTraps,
    pub(super) judge: Judge,
    /// The signal of a crash that the program was resumed into.
    pub(super) deadly_signal: Option<String>,
}

/// What the process is doing. Whatever is known at a stop is in its variant, and ends with it.
pub(super) enum Stance {
    Moving,
    /// It stands still unseen. The next [`Controller::poll`] deals with the halts, so a hold needs no undoing.
    Held {
        snapshot: LiveSnapshot,
        halts: Vec<Halt>,
    },
    Paused {
        snapshot: LiveSnapshot,
        cause: Cause,
        /// Other threads' stops that came with this one. A continue reports them before it resumes.
        further: VecDeque<Claimed>,
    },
    /// The system shows it gone or going, and the debugger has yet to say how.
    Dying {
        since: Instant,
        is_debugger_idle: bool,
    },
    /// It was detached from, and only its exit is awaited.
    Released,
}

/// What the user is to learn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunEvent {
    /// By the debugger itself, as after a raw command.
    Resumed,
    /// With the frame that is now selected.
    Paused(Stop, Frame),
    Released,
    Exited(Exit),
    /// It has ended or is out of reach, and the debugger is of no use any more.
    Lost(Exit),
    DebuggerDied(Death),
}

impl Controller {
    /// Takes over a process that has just been launched, or whose first stop is about to be given to [`Self::pause`].
    pub fn new(mut target: Target, process: Option<Arc<dyn HostProcess>>) -> Self {
        target.pauser = Pauser::new(target.debugger().clone(), process.clone());
        target.pauser.resumed();
        target.process = process;
        target.refresh_modules();
        Self {
            target,
            stance: Stance::Moving,
            goal: Goal::default(),
            leap_traps: LeapTraps::default(),
            judge: Judge::default(),
            deadly_signal: None,
        }
    }

    /// For a process that the debugger has stopped by attaching, and that is to run on without that being seen.
    pub fn hold_attached(&mut self, halt: Halt) {
        self.target.focus = FrameRef::top(halt.thread);
        self.stance = Stance::Held { snapshot: self.target.snapshot(), halts: vec![halt] };
        self.target.surroundings.inbox.wake();
    }

    /// The frame that inspection and stepping start from.
    pub fn focus(&self) -> FrameRef {
        self.target.focus
    }

    pub fn select(&mut self, frame: FrameRef) {
        self.target.focus = frame;
        if let Stance::Held { snapshot, .. } | Stance::Paused { snapshot, .. } = &mut self.stance {
            snapshot.set_focus(frame);
        }
    }

    pub fn inspect(&self) -> Option<Inspector<'_>> {
        match &self.stance {
            Stance::Held { snapshot, .. } | Stance::Paused { snapshot, .. } => Some(snapshot.inspect()),
            _ => None,
        }
    }

    pub fn halted(&mut self) -> Option<Halted<'_>> {
        match &mut self.stance {
            Stance::Held { snapshot, .. } | Stance::Paused { snapshot, .. } => {
                Some(Halted::new(&mut self.target, snapshot))
            }
            _ => None,
        }
    }

    /// Applies events until one is news or the program has been resumed: a hot breakpoint must not keep other calls
    /// from the session.
    pub fn poll(&mut self, monitors: Monitors<'_, '_>) -> Option<RunEvent> {
        if let Stance::Held { halts, .. } = &mut self.stance {
            let halts = std::mem::take(halts);
            self.stance = Stance::Moving;
            return self.on_stopped(halts, monitors);
        }
        while let Some(event) = self.target.surroundings.inbox.pop() {
            match (event, &self.stance) {
                (Event::Stopped(mut halts), Stance::Moving) => {
                    self.target.observe(&mut halts);
                    return self.on_stopped(halts, monitors);
                }
                (Event::Stopped(_), Stance::Dying { since, .. }) => {
                    self.stance = Stance::Dying { since: *since, is_debugger_idle: true };
                }
                (Event::Resumed, Stance::Paused { .. }) => {
                    self.set_moving();
                    return Some(RunEvent::Resumed);
                }
                (Event::Exited(exit), _) => {
                    self.target.observe(&mut []);
                    return Some(RunEvent::Exited(self.explained(exit)));
                }
                (Event::Died(death), _) => return Some(RunEvent::DebuggerDied(death)),
                _ => {}
            }
        }
        self.unreported_end()
    }

    /// Makes a running program stand still, unseen, until the next [`Self::poll`]. Returns false if an event has come
    /// instead that needs that poll first.
    pub fn hold(&mut self, monitors: Monitors<'_, '_>) -> Result<bool> {
        let inbox = self.target.surroundings.inbox.clone();
        match self.stance {
            Stance::Moving => {}
            Stance::Dying { .. } => {
                if let Some(event) = inbox.pop_within(PAUSE_LIMIT) {
                    inbox.put_back(event);
                }
                return Ok(false);
            }
            Stance::Held { .. } | Stance::Paused { .. } | Stance::Released => return Ok(true),
        }
        let start = Instant::now();
        let mut event = inbox.pop();
        let mut halts = loop {
            match event {
                Some(Event::Stopped(halts)) => break halts,
                None | Some(Event::Resumed) => {}
                Some(other) => {
                    inbox.put_back(other);
                    return Ok(false);
                }
            }
            if start.elapsed() > PAUSE_LIMIT {
                return Err(RunError::NotHeld(self.target.pauser.obstacle()?).into());
            }
            self.target.pauser.halt();
            event = inbox.pop_within(PAUSE_RETRY);
        };
        self.target.observe(&mut halts);
        self.target.refresh_modules();
        self.stance = Stance::Held { snapshot: self.target.snapshot(), halts };
        inbox.wake();
        self.withdraw_monitors(monitors)?;
        Ok(true)
    }

    fn withdraw_monitors(&mut self, monitors: Monitors<'_, '_>) -> Result<()> {
        let Stance::Held { snapshot, halts } = &mut self.stance else { return Ok(()) };
        let _deciding = self.target.pauser.deciding();
        let mut program = Halted::new(&mut self.target, snapshot);
        for monitor in monitors.iter_mut() {
            monitor.on_halt(&mut program, halts)?;
            let hits = monitor.withdraw(&mut program, halts)?;
            halts.extend(hits);
        }
        Ok(())
    }

    /// Resumes a paused program. If another thread's stop is still to be reported, it pauses at that instead.
    pub fn resume(&mut self, request: &Request, monitors: Monitors<'_, '_>) -> Result<Option<RunEvent>> {
        let Stance::Paused { snapshot, cause, further } = &mut self.stance else {
            return Err(RunError::NotPaused(State::Running).into());
        };
        let mut program = Halted::new(&mut self.target, snapshot);
        for monitor in monitors.iter_mut() {
            monitor.on_resume(&mut program, request)?;
            monitor.prepare(program.target)?;
        }
        program.target.is_reversing = request.reverse;
        let deadly_signal = if request.reverse { None } else { deadly_signal(program.target, cause) };

        let is_wanted = |id| monitors.iter().any(|monitor| monitor.stops_at(id));
        further.retain(|stop| stop.claim.breakpoint.is_none_or(is_wanted));
        if request.motion == Motion::Continue
            && !request.reverse
            && let Some(next) = further.pop_front()
        {
            let rest = std::mem::take(further);
            self.deadly_signal = deadly_signal;
            return Ok(Some(self.pause_at(self.target.snapshot(), next, rest, monitors)));
        }

        let from = request.from.unwrap_or(program.target.focus);
        self.goal = Goal::begin(&mut program, request, from, &mut self.leap_traps)?;
        self.deadly_signal = deadly_signal;
        self.set_moving();
        Ok(None)
    }

    /// A stop at one of our own traps would cut a raw step short.
    pub fn prepare_for_raw_command(&mut self) {
        self.leap_traps.lift();
    }

    pub fn resumed_by_raw_command(&mut self) {
        self.goal = Goal::Raw;
        self.target.is_reversing = false;
        self.set_moving();
    }

    fn set_moving(&mut self) {
        self.stance = Stance::Moving;
        self.target.pauser.resumed();
    }

    /// Lets a process that stands still run on without its debugger.
    pub fn detach(&mut self, monitors: Monitors<'_, '_>) -> Result<()> {
        if self.prepare_release(monitors)? { self.release() } else { Ok(()) }
    }

    /// For a debugger that is about to let go, also by itself. Returns false unless the process stands still.
    pub fn prepare_release(&mut self, monitors: Monitors<'_, '_>) -> Result<bool> {
        let Some(mut program) = self.halted() else { return Ok(false) };
        for monitor in monitors.iter_mut() {
            monitor.on_release(&mut program)?;
        }
        Ok(true)
    }

    pub(super) fn release(&mut self) -> Result<()> {
        self.goal = Goal::default();
        self.leap_traps.lift();
        let _letting_go = self.target.pauser.letting_go();
        self.target.debugger().detach()?;
        self.stance = Stance::Released;
        Ok(())
    }

    /// Gives the process up along with its debugger, which `end_debugger` ends or has found dead.
    pub fn abandon(self, end_debugger: impl FnOnce()) -> Target {
        let _letting_go = self.target.pauser.letting_go();
        end_debugger();
        self.target
    }
}

/// The signal that is sure to end the program once it goes on from a stop with this cause.
fn deadly_signal(target: &Target, cause: &Cause) -> Option<String> {
    let Cause::Signal { name, has_handler: false, .. } = cause else { return None };
    if is_fault_signal(name) && name != "SIGTRAP" && target.disposition(name) != Some(Disposition::Ignored) {
        Some(name.clone())
    } else {
        None
    }
}
