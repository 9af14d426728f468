//! Setting a paused program going, and holding a running one for a moment.

use super::session::Session;
use crate::control::{Halted, Request};
use crate::model::{BreakpointError, BreakpointId, FrameRef, Mode, Result, RunError};
use crate::monitors::breakpoints::{Action, BreakpointMonitor, Spec};
use crate::monitors::{CallLog, CallWatch, start_recording};
use parking_lot::Mutex;
use std::sync::Arc;

impl Session {
    /// Makes a running program stand still, unseen, for as long as the caller keeps the session. It goes on by itself
    /// after that. If it has ended instead, the state says so.
    pub fn hold(&mut self) -> Result<()> {
        let Some(outcome) = self.control(|controller, monitors| controller.hold(monitors)) else { return Ok(()) };
        self.refresh_status();
        if !outcome? {
            self.apply_events();
        }
        Ok(())
    }

    /// The program, if it stands still, along with the breakpoints.
    pub(super) fn halted(&mut self) -> (Option<Halted<'_>>, &mut BreakpointMonitor) {
        let run = self.debugger.as_mut().and_then(|debugger| debugger.run.as_mut());
        (run.and_then(|run| run.controller.halted()), &mut self.breakpoints)
    }

    /// Resumes a paused program. The stop may be published before this returns.
    pub fn resume(&mut self, mut request: Request) -> Result<()> {
        if self.current_run().is_none() && self.recorder().is_some() {
            if !request.reverse {
                return Err(RunError::Over.into());
            }
            self.reopen_recording()?;
        }
        let Some(run) = self.current_run() else { return Err(self.not_paused()) };
        let target = &run.controller.target;
        if target.mode == Mode::Core {
            return Err(RunError::CoreCannotRun.into());
        }
        if request.reverse && target.recorded.is_none() {
            target.debugger().recorder()?;
            if !target.is_recording {
                return Err(RunError::NothingRecorded.into());
            }
        }
        let goal = request.until.as_deref().map(|until| self.place_goal(until)).transpose()?;
        request.from.get_or_insert(self.focus());
        self.share_breakpoints();
        let outcome = self.control(|controller, monitors| controller.resume(&request, monitors));
        let next_stop = match outcome.unwrap_or_else(|| Err(self.not_paused())) {
            Ok(next_stop) => next_stop,
            Err(error) => {
                if let Some(goal) = goal {
                    self.breakpoints.retract(goal);
                }
                return Err(error);
            }
        };
        self.note_resume(Some(request));
        if let Some(change) = next_stop {
            self.apply(change);
        }
        Ok(())
    }

    /// `request` is `None` for a raw command.
    pub(super) fn note_resume(&mut self, request: Option<Request>) {
        if let Some(run) = self.debugger.as_mut().and_then(|debugger| debugger.run.as_mut()) {
            run.journal.note_resume(request, &mut self.breakpoints);
        }
        self.show_running();
    }

    fn place_goal(&mut self, until: &str) -> Result<BreakpointId> {
        let id = self.place_unlisted(Spec { action: Action::Reach, ..Spec::with_condition(until)? })?;
        if let Some(why) = self.why_unbound(id) {
            self.breakpoints.retract(id);
            return Err(BreakpointError::UntilUnbound { until: until.to_owned(), why }.into());
        }
        Ok(id)
    }

    /// Sets the program going to the moment of its recording that the recorder was told to keep.
    pub fn go_to_destination(&mut self) -> Result<()> {
        let resumed = self.resume(Request { reverse: true, ..Request::proceed() });
        if let (Err(_), Some(link)) = (&resumed, self.recorder()) {
            link.forget_destination()?;
        }
        resumed
    }

    /// Follows the call in a frame, to a depth or else by its lines. `None` ends that.
    pub fn watch_call(&mut self, wish: Option<(FrameRef, Option<usize>, Arc<Mutex<CallLog>>)>) -> Result<()> {
        self.hold()?;
        let Some(run) = self.current_run_mut() else { return Ok(()) };
        run.monitors.call = match (wish, run.controller.halted()) {
            (Some((at, depth, log)), Some(mut program)) => Some(CallWatch::begin(&mut program, at, depth, log)?),
            _ => None,
        };
        Ok(())
    }

    /// Starts to record a paused program, so that it can later be run backwards.
    pub fn start_recording(&mut self) -> Result<()> {
        let (Some(mut program), breakpoints) = self.halted() else { return Err(self.not_paused()) };
        if !program.target.is_recording {
            start_recording(&mut program)?;
            breakpoints.rearm_watchpoints(&program)?;
        }
        Ok(())
    }
}
