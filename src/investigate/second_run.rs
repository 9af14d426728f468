//! Takes a confined run along the resumes of the first, with a watchpoint on one address.

use super::client::{CallProgress, ClientLink};
use super::first_run::{FirstRun, ThreadPosition};
use super::skips::{Part, Skip, Skips};
use super::wait::{self, Waited};
use super::writes::{Stretch, WriteRecorder};
use crate::control::Request;
use crate::instance::{Instance, Session};
use crate::model::{Access, BreakpointId, Cause, Error, Exit, InvestigationError, Location, Result, RunSettings, Stop};
use crate::monitors::breakpoints::{Action, Spec, Trigger, Watch};
use std::sync::Arc;
use std::time::Instant;

/// How a second run differed from the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Divergence {
    AskedForInput,
    Ended(Option<Exit>),
    StoppedElsewhere { function: String },
    OtherValue { found: String, expected: String },
}

/// Why a second run did not come to the first one's stop.
pub enum Shortfall {
    /// Or it was interrupted.
    OutOfTime,
    Diverged(Divergence),
    Failed(Error),
}

impl From<Error> for Shortfall {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct SecondRun<'a> {
    pub first: &'a Instance,
    pub second: &'a Instance,
    pub first_run: &'a FirstRun,
    pub recorder: Arc<WriteRecorder>,
    pub deadline: Instant,
    pub client: &'a ClientLink,
}

impl SecondRun<'_> {
    /// What it finds out about parts with many writes goes into `skips`.
    pub fn run(&self, settings: RunSettings, skips: &mut Skips) -> Result<(), Shortfall> {
        let mut stop = self.start(settings)?;
        let mut watch = self.watch()?;
        for (index, resume) in self.first_run.journal.iter().enumerate() {
            let mut session = self.second.session();
            if let Some(specs) = &resume.breakpoints {
                replace_breakpoints(&mut session, specs)?;
            }
            // The second run is at main already, where a breakpoint of the first may have stopped it.
            if resume.outcome == Some(Cause::Entry) || (index == 0 && session.take_hit_here()?) {
                continue;
            }
            drop(session);
            stop = match &resume.request {
                // A step could not be taken up again after a stop of ours.
                Some(step) if !step.is_plain_continue() => {
                    self.recorder.begin(Stretch::default());
                    self.resume(step.clone())?
                }
                _ => self.proceed(index, &mut watch, skips)?,
            };
            self.client.set_progress(CallProgress::Writes(self.recorder.writes().total));
        }
        self.check_arrival(&stop)?;
        Ok(self.second.session().delete(&[watch])?)
    }

    /// Runs the program up to `main`.
    fn start(&self, settings: RunSettings) -> Result<Stop, Shortfall> {
        let mut session = self.second.session();
        replace_breakpoints(&mut session, &[])?;
        session.run(settings)?;
        drop(session);
        if self.second.family().streams().is_some_and(|streams| streams.accepts_input()) {
            self.second.family().send_input(&self.first_run.typed_input, self.first_run.is_input_closed)?;
        }
        let stop = self.next_stop()?;
        if stop.cause != Cause::Entry {
            return Err(Shortfall::Failed(InvestigationError::SecondRunStoppedBeforeMain.into()));
        }
        Ok(stop)
    }

    fn watch(&self) -> Result<BreakpointId> {
        let watch = Watch { object: Some(self.first_run.object.clone()), access: Access::Write, outlives_run: false };
        let recorder = self.recorder.clone();
        let action =
            Action::Observe(Arc::new(move |paused, thread, old, new| recorder.record(paused, thread, old, new)));
        let typed = self.first_run.expression.clone();
        self.second.session().add(Spec { action, ..Spec::new(typed, Trigger::Data(watch)) }, false)
    }

    /// Continues to the next stop that the first run had too.
    fn proceed(&self, resume: usize, watch: &mut BreakpointId, skips: &mut Skips) -> Result<Stop, Shortfall> {
        let mut part = Part { resume, index: 0 };
        loop {
            self.recorder.begin(skips.stretch(part));
            let stop = self.resume(Request::proceed())?;
            if !matches!(stop.cause, Cause::Watch { id, .. } if id == *watch) {
                // A run that writes less often than the one before has left out writes that did matter.
                if skips.stretch(part).is_superseded {
                    self.recorder.note_gap();
                }
                return Ok(stop);
            }
            let known = skips.after(part);
            let skip = known.or_else(|| Some(Skip { address: self.countable_place()?, passes: u64::MAX }));
            if let Some(skip @ Skip { passes: 1.., .. }) = skip {
                let (passes, other_stop) = self.skip(skip, watch)?;
                if known.is_none() {
                    skips.count(part, skip.address, passes);
                }
                if let Some(stop) = other_stop {
                    return Ok(stop);
                }
            }
            part.index += 1;
        }
    }

    fn countable_place(&self) -> Option<u64> {
        let session = self.second.session();
        self.recorder.busiest_places().into_iter().find_map(|pc| session.countable_near(pc))
    }

    /// Lets the passes go by unwatched. Returns how many there were, and the stop that came first if one did.
    fn skip(&self, skip: Skip, watch: &mut BreakpointId) -> Result<(u64, Option<Stop>), Shortfall> {
        let place = Spec::new(format!("*{:#x}", skip.address), Trigger::Code(Location::Address(skip.address)));
        self.second.session().delete(&[*watch])?;
        let counter = self.second.session().add(Spec { ignore_count: skip.passes, ..place }, false)?;
        let stop = self.resume(Request::proceed())?;
        self.recorder.note_gap();
        let passes = self.second.session().breakpoint(counter).map_or(0, |counter| counter.hits);
        self.second.session().delete(&[counter])?;
        *watch = self.watch()?;
        let is_counters = matches!(stop.cause, Cause::Breakpoint { id, .. } if id == counter);
        Ok((passes, if is_counters { None } else { Some(stop) }))
    }

    fn resume(&self, request: Request) -> Result<Stop, Shortfall> {
        self.second.session().resume(request)?;
        self.next_stop()
    }

    fn next_stop(&self) -> Result<Stop, Shortfall> {
        let _interruptible = self.first.lend_interrupt(&self.second.shared);
        let waited = wait::wait(self.second, self.deadline.saturating_duration_since(Instant::now()), self.client)?;
        let status = self.second.status();
        match (waited, status.stop()) {
            (Waited::Settled, Some(Stop { cause: Cause::Interrupted, .. })) | (Waited::TimedOut(_), _) => {
                Err(Shortfall::OutOfTime)
            }
            (Waited::Settled, Some(stop)) => Ok(stop.clone()),
            (Waited::NeedsInput, _) => Err(Shortfall::Diverged(Divergence::AskedForInput)),
            (Waited::Replaced, _) => Err(Shortfall::Failed(InvestigationError::SecondRunEnded.into())),
            _ => Err(Shortfall::Diverged(Divergence::Ended(status.exit().cloned()))),
        }
    }

    /// Fails unless the second run is where the first is, with the same value.
    fn check_arrival(&self, stop: &Stop) -> Result<(), Shortfall> {
        let session = self.second.session();
        let paused = session.paused()?;
        if stop.cause != Cause::Deadlock && ThreadPosition::of(&paused, stop.thread)? != self.first_run.position {
            let function = paused.frame(session.focus())?.name().to_owned();
            return Err(Shortfall::Diverged(Divergence::StoppedElsewhere { function }));
        }
        let (bytes, found) = paused.read_object(&self.first_run.object);
        if bytes != self.first_run.bytes {
            return Err(Shortfall::Diverged(Divergence::OtherValue { found, expected: self.first_run.value.clone() }));
        }
        Ok(())
    }
}

fn replace_breakpoints(session: &mut Session, specs: &[Spec]) -> Result<()> {
    let old: Vec<_> = session.breakpoints().map(|breakpoint| breakpoint.id).collect();
    session.delete(&old)?;
    for spec in specs {
        let mut spec = spec.clone();
        // Its count of rows decides where it stops, so each run needs its own.
        if let Action::Trace(trace) = &mut spec.action {
            trace.rows = Arc::default();
        }
        session.add(spec, true)?;
    }
    Ok(())
}
