//! A second run under a watchpoint, for where it cannot be recorded.

use super::client::CallProgress;
use super::second_run::{Diverged, History, HistoryError, SecondRun, Shortfall};
use super::skips::{Part, Skip, Skips};
use super::writes::{Stretch, WriteRecorder};
use crate::control::Request;
use crate::model::{Access, BreakpointId, Cause, Error, InvestigationError, Location, Result, RunSettings, Stop};
use crate::monitors::breakpoints::{Action, Spec, Trigger, Watch};
use std::sync::Arc;

/// Runs the program as often as it takes to find the last `keep` changes.
pub fn history(run: &SecondRun<'_>, settings: &RunSettings, keep: usize) -> Result<History, HistoryError> {
    let first_run = run.first_run;
    let address = first_run.object.address;
    let mut skips = Skips::new(keep);
    let mut best: Option<History> = None;
    loop {
        let watched =
            WatchedRun { run, recorder: Arc::new(WriteRecorder::new(address, first_run.owner.clone(), keep)) };
        let counted_before = skips.parts_counted();
        let outcome = watched.run(settings.clone(), &mut skips);
        let mut second_run = run.report(settings);
        if let Some(trespass) = second_run.ended_before.take() {
            return Err(Error::from(InvestigationError::SecondRunTrespassed(trespass)).into());
        }
        let is_complete = match outcome {
            Ok(()) => true,
            Err(Shortfall::OutOfTime) => false,
            Err(Shortfall::Diverged(how)) => return Err(HistoryError::Diverged(Diverged { how, second_run }.into())),
            Err(Shortfall::Failed(error)) => return Err(error.into()),
        };
        let writes = watched.recorder.writes();
        let has_all = !writes.has_gap || writes.last.len() >= keep;
        let mut found = History {
            address,
            value: first_run.value.clone(),
            writes,
            heap_events: Default::default(),
            is_complete,
            second_run,
        };
        if let Some(earlier) = best.take()
            && (!is_complete || (!has_all && earlier.writes.last.len() > found.writes.last.len()))
        {
            found = earlier;
        }
        if !is_complete || has_all || (skips.parts_counted() == counted_before && !skips.shorten_last()) {
            return Ok(found);
        }
        best = Some(found);
    }
}

struct WatchedRun<'a> {
    run: &'a SecondRun<'a>,
    recorder: Arc<WriteRecorder>,
}

impl WatchedRun<'_> {
    /// What it finds out about parts with many writes goes into `skips`.
    fn run(&self, settings: RunSettings, skips: &mut Skips) -> Result<(), Shortfall> {
        let at_main = self.run.start(settings)?;
        let mut watch = self.watch()?;
        self.run.follow(at_main, &mut |index, request| {
            let stop = if request.is_plain_continue() {
                self.proceed(index, &mut watch, skips)?
            } else {
                // A step could not be taken up again after a stop of ours.
                self.recorder.begin(Stretch::default());
                self.run.resume(request)?
            };
            self.run.client.set_progress(CallProgress::Writes(self.recorder.writes().total));
            Ok(stop)
        })?;
        Ok(self.run.second.session().delete(&[watch])?)
    }

    fn watch(&self) -> Result<BreakpointId> {
        let watch =
            Watch { object: Some(self.run.first_run.object.clone()), access: Access::Write, outlives_run: false };
        let recorder = self.recorder.clone();
        let action =
            Action::Observe(Arc::new(move |paused, thread, old, new| recorder.record(paused, thread, old, new)));
        let typed = self.run.first_run.expression.clone();
        self.run.second.session().add(Spec { action, ..Spec::new(typed, Trigger::Data(watch)) }, false)
    }

    /// Continues to the next stop that the first run had too.
    fn proceed(&self, resume: usize, watch: &mut BreakpointId, skips: &mut Skips) -> Result<Stop, Shortfall> {
        let mut part = Part { resume, index: 0 };
        loop {
            self.recorder.begin(skips.stretch(part));
            let stop = self.run.resume(Request::proceed())?;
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
        let session = self.run.second.session();
        self.recorder.busiest_places().into_iter().find_map(|pc| session.countable_near(pc))
    }

    /// Lets the passes go by unwatched. Returns how many there were, and the stop that came first if one did.
    fn skip(&self, skip: Skip, watch: &mut BreakpointId) -> Result<(u64, Option<Stop>), Shortfall> {
        let place = Spec::new(format!("*{:#x}", skip.address), Trigger::Code(Location::Address(skip.address)));
        self.run.second.session().delete(&[*watch])?;
        let counter = self.run.second.session().add(Spec { ignore_count: skip.passes, ..place }, false)?;
        let stop = self.run.resume(Request::proceed())?;
        self.recorder.note_gap();
        let passes = self.run.second.session().breakpoint(counter).map_or(0, |counter| counter.hits);
        self.run.second.session().delete(&[counter])?;
        *watch = self.watch()?;
        let is_counters = matches!(stop.cause, Cause::Breakpoint { id, .. } if id == counter);
        Ok((passes, if is_counters { None } else { Some(stop) }))
    }
}
