//! What to make of a stop. Most are never reported: a false condition, a handled signal, a fork, a sample.

use super::controller::{Controller, RunEvent, Stance};
use super::goal::Goal;
use super::halted::Halted;
use super::judging::{Claimed, Judgement};
use super::live::LiveSnapshot;
use super::monitor::Monitors;
use super::selection::frame_to_show;
use super::step::Progress;
use crate::backend::{Halt, Reason};
use crate::model::{Anomaly, Cause, Error, Frame, FrameRef, Result, Stop, ThreadId};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

enum Decision {
    Resumed,
    /// The first is reported, and the others wait their turn.
    Stop(Box<Claimed>, VecDeque<Claimed>),
    Release,
}

impl Controller {
    pub(super) fn on_stopped(&mut self, halts: Vec<Halt>, monitors: Monitors<'_, '_>) -> Option<RunEvent> {
        let thread = halts.first().map_or(self.focus().thread, |halt| halt.thread);
        let _deciding = self.target.pauser.deciding();
        // The event is used up, so after a bug of ours the program would count as running for ever.
        match catch_unwind(AssertUnwindSafe(|| self.settle(halts, thread, monitors))) {
            Ok(change) => change,
            Err(_) => {
                self.target.focus = FrameRef::top(thread);
                let stop = self.enter_pause(self.target.snapshot(), Cause::Other(Anomaly::Bug), VecDeque::new());
                Some(RunEvent::Paused(stop, Frame::default()))
            }
        }
    }

    fn settle(&mut self, halts: Vec<Halt>, thread: ThreadId, monitors: Monitors<'_, '_>) -> Option<RunEvent> {
        let ends_step = matches!((&self.goal, &halts[..]), (Goal::Step(_), [Halt { reason: Reason::Done { .. }, .. }]));
        // The system is asked while the debugger unwinds. The modules of a recording depend on where the step has led.
        let foresees = ends_step && self.target.recorded.is_none();
        if !foresees {
            self.target.refresh_modules_if_new(&halts);
        }
        let mut snapshot = self.target.snapshot();
        if foresees {
            snapshot.foresee_report(thread);
            if self.has_died_at_stop() {
                return self.unreported_end();
            }
            Halted::new(&mut self.target, &mut snapshot).refresh_modules();
            snapshot.is_prepared = true;
        }
        let error = match self.decide(&mut snapshot, halts, monitors) {
            Ok(Decision::Resumed) => return None,
            Ok(Decision::Stop(stop, further)) => return self.pause_unless_dying(snapshot, *stop, further, monitors),
            Ok(Decision::Release) => match self.release() {
                Ok(()) => return Some(RunEvent::Released),
                Err(error) => error,
            },
            Err(error) => error,
        };
        if matches!(error, Error::Died(_) | Error::Cancelled) {
            // The event that says what happened is next in the queue.
            return None;
        }
        let stop = Claimed::new(thread, Cause::Other(Anomaly::CannotGoOn(error)));
        self.pause_unless_dying(snapshot, stop, VecDeque::new(), monitors)
    }

    fn decide(
        &mut self,
        snapshot: &mut LiveSnapshot,
        mut halts: Vec<Halt>,
        monitors: Monitors<'_, '_>,
    ) -> Result<Decision> {
        let mut program = Halted::new(&mut self.target, snapshot);
        for monitor in monitors.iter_mut() {
            monitor.on_halt(&mut program, &mut halts)?;
        }
        let mut judgement = Judgement::default();
        self.judge.judge(&mut program, &halts, &self.goal, monitors, &mut judgement)?;

        let requested = program.target.pauser.requested();
        if !judgement.stops.is_empty() || requested.is_some() {
            let mut hits = Vec::new();
            for monitor in monitors.iter_mut() {
                hits.extend(monitor.withdraw(&mut program, &mut halts)?);
            }
            self.judge.judge(&mut program, &hits, &self.goal, monitors, &mut judgement)?;
        }
        if judgement.releases {
            for monitor in monitors.iter_mut() {
                monitor.on_release(&mut program)?;
            }
            return Ok(Decision::Release);
        }

        // A crash matters more than whatever else happened at the same moment.
        judgement.stops.sort_by_key(|stop| !matches!(stop.claim.cause, Cause::Signal { .. }));
        let mut stops = VecDeque::from(judgement.stops);
        if let Some(first) = stops.pop_front() {
            return Ok(Decision::Stop(first.into(), stops));
        }
        let stepping = self.goal.stepping_thread();
        let thread = stepping.or(halts.first().map(|halt| halt.thread)).unwrap_or(program.target.focus.thread);
        if let Some(cause) = requested {
            return Ok(Decision::Stop(Claimed::new(thread, cause).into(), stops));
        }

        for monitor in monitors.iter_mut() {
            monitor.prepare(program.target)?;
        }
        if stepping.is_none() {
            for monitor in monitors.iter_mut() {
                monitor.on_continue(&mut program, &halts)?;
            }
        }
        Ok(match self.goal.pursue(&mut program, &halts, thread, &self.leap_traps)? {
            Progress::Underway => Decision::Resumed,
            Progress::Complete(cause) => {
                // A coroutine can go on in another thread.
                let thread = self.goal.stepping_thread().unwrap_or(thread);
                Decision::Stop(Claimed::new(thread, cause).into(), stops)
            }
        })
    }

    /// A debugger can report one thread's stop while another's signal is already ending the process.
    fn pause_unless_dying(
        &mut self,
        snapshot: LiveSnapshot,
        stop: Claimed,
        further: VecDeque<Claimed>,
        monitors: Monitors<'_, '_>,
    ) -> Option<RunEvent> {
        if !snapshot.is_prepared && self.has_died_at_stop() {
            return self.unreported_end();
        }
        Some(self.pause_at(snapshot, stop, further, monitors))
    }

    /// Reports the stop in which a process was attached to or opened.
    pub fn pause(&mut self, stop: Stop, monitors: Monitors<'_, '_>) -> RunEvent {
        self.pause_at(self.target.snapshot(), Claimed::new(stop.thread, stop.cause), VecDeque::new(), monitors)
    }

    pub(super) fn pause_at(
        &mut self,
        mut snapshot: LiveSnapshot,
        stop: Claimed,
        further: VecDeque<Claimed>,
        monitors: Monitors<'_, '_>,
    ) -> RunEvent {
        let shows_library = self.goal.shows_library();
        let has_fresh_modules = snapshot.is_prepared;
        let mut program = Halted::new(&mut self.target, &mut snapshot);
        if !has_fresh_modules {
            program.refresh_modules();
        }
        for monitor in monitors.iter_mut() {
            if let Err(error) = monitor.on_pause(&mut program) {
                tracing::debug!("a monitor failed at a stop: {error:?}");
            }
        }
        let focus = frame_to_show(&program.inspect(), &stop, program.target.focus, shows_library);
        let frame = program.inspect().frame(focus).unwrap_or_default();
        self.target.focus = focus;
        snapshot.set_focus(focus);
        RunEvent::Paused(self.enter_pause(snapshot, stop.claim.cause, further), frame)
    }

    fn enter_pause(&mut self, snapshot: LiveSnapshot, cause: Cause, further: VecDeque<Claimed>) -> Stop {
        if !matches!(self.goal, Goal::Raw) {
            self.goal = Goal::Continue;
        }
        self.target.pauser.paused();
        self.stance = Stance::Paused { snapshot, cause: cause.clone(), further };
        Stop { thread: self.focus().thread, cause }
    }
}
