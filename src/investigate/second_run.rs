//! Takes a confined run along the resumes of the first.

use super::client::ClientLink;
use super::first_run::{FirstRun, ThreadPosition};
use super::recorded_history::HeapEvents;
use super::wait::{self, Waited};
use super::writes::Writes;
use crate::control::Request;
use crate::instance::{Instance, Session};
use crate::model::{Cause, ConfinedRun, Error, Exit, InvestigationError, Result, RunSettings, Stop};
use crate::monitors::breakpoints::{Action, Spec};
use std::sync::Arc;
use std::time::Instant;

/// How a second run differed from the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Divergence {
    AskedForInput,
    Ended(Option<Exit>),
    StoppedElsewhere { function: String },
    OtherValue { found: String, expected: String },
    OtherHeap,
}

pub struct History {
    pub address: u64,
    pub value: String,
    pub writes: Writes,
    pub heap_events: HeapEvents,
    /// False if time ran out before any second run reached the stop.
    pub is_complete: bool,
    pub second_run: ConfinedRun,
}

pub enum HistoryError {
    Failed(Error),
    Diverged(Box<Diverged>),
}

pub struct Diverged {
    pub how: Divergence,
    pub second_run: ConfinedRun,
}

impl From<Error> for HistoryError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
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
    pub deadline: Instant,
    pub client: &'a ClientLink,
}

impl SecondRun<'_> {
    /// From the stop at `main`. `resume` makes each of the journal's resumes, and is given its number.
    pub fn follow(
        &self,
        mut stop: Stop,
        resume: &mut dyn FnMut(usize, Request) -> Result<Stop, Shortfall>,
    ) -> Result<(), Shortfall> {
        for (index, entry) in self.first_run.journal.iter().enumerate() {
            let mut session = self.second.session();
            if let Some(specs) = &entry.breakpoints {
                replace_breakpoints(&mut session, specs)?;
            }
            // The second run is at main already, where a breakpoint of the first may have stopped it.
            if entry.outcome == Some(Cause::Entry) || (index == 0 && session.take_hit_here()?) {
                continue;
            }
            drop(session);
            let step = entry.request.clone().filter(|request| !request.is_plain_continue());
            stop = resume(index, step.unwrap_or_else(Request::proceed))?;
        }
        self.check_arrival(&stop)
    }

    /// Takes it to the first one's stop under our own recorder.
    pub fn record(&self, settings: &RunSettings) -> Result<(), Shortfall> {
        let at_main = self.start(RunSettings { record: true, ..settings.clone() })?;
        self.follow(at_main, &mut |_, request| self.resume(request))
    }

    /// What it has used that may differ, or why it was ended.
    pub fn report(&self, settings: &RunSettings) -> ConfinedRun {
        let mut run = self.second.session().confined_run();
        // We open this file, and are not watched.
        if let Some(input) = &settings.command_line.stdin {
            let path = settings.cwd.clone().unwrap_or_default().join(input);
            if path.metadata().and_then(|data| data.modified()).is_ok_and(|changed| changed >= self.first_run.began) {
                run.changed_files.push(path);
            }
        }
        run
    }

    /// Runs the program up to `main`.
    pub fn start(&self, settings: RunSettings) -> Result<Stop, Shortfall> {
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

    pub fn resume(&self, request: Request) -> Result<Stop, Shortfall> {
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
